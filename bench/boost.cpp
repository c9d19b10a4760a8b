// Boost.Bloom's bulk calls on 64-bit keys, behind a C interface.
#include <sys/mman.h>

#include <boost/bloom.hpp>
#include <boost/version.hpp>
#include <cstdint>
#include <cstdlib>

static_assert(BOOST_VERSION >= 109000, "the bulk calls need Boost 1.90");

// Huge pages, as a large filter of bloomx has.
template <class T> struct huge_pages {
    using value_type = T;
    huge_pages() = default;
    template <class U> huge_pages(const huge_pages<U> &) {}
    bool operator==(const huge_pages &) const { return true; }
    bool operator!=(const huge_pages &) const { return false; }
    void deallocate(T *memory, size_t) { std::free(memory); }

    T *allocate(size_t count) {
        const size_t page = 2 << 20, size = (count * sizeof(T) + page - 1) / page * page;
        void *memory = std::aligned_alloc(page, size);
#ifdef MADV_HUGEPAGE
        madvise(memory, size, MADV_HUGEPAGE);
#endif
        return static_cast<T *>(memory);
    }
};

template <size_t k, class Subfilter>
using filter =
    boost::bloom::filter<uint64_t, k, Subfilter, 0, boost::hash<uint64_t>, huge_pages<uint8_t>>;

using multiblock32 = filter<1, boost::bloom::fast_multiblock32<8>>;
using multiblock64 = filter<1, boost::bloom::fast_multiblock64<8>>;
using classic = filter<7, boost::bloom::block<unsigned char, 1>>;

#define EXPORT(kind)                                                                           \
    extern "C" kind *kind##_new(size_t bits) { return new kind(bits); }                        \
    extern "C" void kind##_free(kind *f) { delete f; }                                         \
    extern "C" void kind##_clear(kind *f) { f->clear(); }                                      \
    extern "C" void kind##_insert(kind *f, const uint64_t *keys, size_t count) {               \
        f->insert(keys, keys + count);                                                         \
    }                                                                                          \
    extern "C" void kind##_lookup(kind *f, const uint64_t *keys, size_t count, bool *found) {  \
        f->may_contain(keys, keys + count, [&](const uint64_t &, bool is) { *found++ = is; }); \
    }

EXPORT(multiblock32)
EXPORT(multiblock64)
EXPORT(classic)
