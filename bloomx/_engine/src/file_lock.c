#define _GNU_SOURCE
#include "file_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <unistd.h>

#include "sync.h"

enum { SPIN_NS = 20000, BRIEF_NS = 20000000, ATTEMPT_NS = 100000000 };

static int control(int descriptor, int type, int byte, int *holder) {
#ifdef __linux__
    struct flock range = {.l_type = (short)type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    if (fcntl(descriptor, holder ? F_OFD_GETLK : F_OFD_SETLK, &range))
        return errno == EACCES ? EAGAIN : errno;
    if (holder) *holder = range.l_type != F_UNLCK;
    return 0;
#else
    (void)descriptor, (void)type, (void)byte, (void)holder;
    return ENOTSUP;
#endif
}

int bx_byte_is_locked(int descriptor, int byte) {
    int holder = 0;
    control(descriptor, F_WRLCK, byte, &holder);
    return holder;
}

int bx_share_byte(int descriptor, int byte, int wanted) {
    return control(descriptor, wanted ? F_RDLCK : F_UNLCK, byte, NULL);
}

static int try_byte(const bx_file_lock *lock, int byte) {
    return control(lock->descriptor, F_WRLCK, byte, NULL);
}

int bx_file_try_enter(const bx_file_lock *lock) { return try_byte(lock, BX_WRITER_BYTE); }

/* The system's own wait has no timeout, and its holder may be a stopped process. So this polls.
 * A batch would have the lock back before a waiter looks, but for the turnstile that this holds. */
int bx_file_enter(const bx_file_lock *lock) {
    const int64_t start = bx_now_ns();
    int has_turn = 0, error = EAGAIN;
    for (int64_t waited = 0; error == EAGAIN && waited < ATTEMPT_NS; waited = bx_now_ns() - start) {
        has_turn = has_turn || !(error = try_byte(lock, BX_TURNSTILE_BYTE));
        /* One that is stopped in the turnstile is passed by. */
        if (has_turn || waited > ATTEMPT_NS / 2) error = try_byte(lock, BX_WRITER_BYTE);
        if (error != EAGAIN) break;
        const struct timespec nap = {0, waited < BRIEF_NS ? 20000 : 2000000};
        if (waited < SPIN_NS) sched_yield();
        else if (nanosleep(&nap, NULL)) error = EINTR;
    }
    if (has_turn) control(lock->descriptor, F_UNLCK, BX_TURNSTILE_BYTE, NULL);
    return error;
}

void bx_file_leave(const bx_file_lock *lock) {
    control(lock->descriptor, F_UNLCK, BX_WRITER_BYTE, NULL);
}

int bx_file_set_present(bx_file_lock *lock, int is_present) {
    lock->is_present = is_present;
    return bx_share_byte(lock->descriptor, BX_PRESENCE_BYTE, is_present);
}

static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static bx_file_lock *open_locks;

static void lock_list(void) { pthread_mutex_lock(&list_mutex); }
static void unlock_list(void) { pthread_mutex_unlock(&list_mutex); }

/* Only what is safe between a fork and an exec, so no snprintf. */
static int open_anew(int descriptor) {
    char path[32] = "/proc/self/fd/", *end = path + 14;
    for (int rest = descriptor / 10; rest; rest /= 10) end++;
    do *end-- = (char)('0' + descriptor % 10);
    while (descriptor /= 10);
    const int own = open(path, O_RDWR | O_CLOEXEC);
    if (own < 0 || !flock(own, LOCK_SH | LOCK_NB)) return own;
    const int error = errno;
    close(own);
    errno = error;
    return -1;
}

/* With its parent's description a child would not exclude it, and would keep its locks alive.
 * This is not left to Python's fork hooks, which servers such as uWSGI bypass. */
static void renew_in_child(void) {
    for (bx_file_lock *lock = open_locks; lock; lock = lock->next) {
        const int own = lock->descriptor < 0 ? -1 : open_anew(lock->descriptor);
        const int renewed = own >= 0 && lock->is_present &&
                            !bx_share_byte(own, BX_PRESENCE_BYTE, 1) &&
                            dup2(own, lock->descriptor) >= 0 &&
                            !fcntl(lock->descriptor, F_SETFD, FD_CLOEXEC);
        if (own >= 0) close(own);
        if (!renewed && lock->descriptor >= 0) close(lock->descriptor), lock->descriptor = -1;
    }
    unlock_list();
}

static void watch_forks(void) { pthread_atfork(lock_list, unlock_list, renew_in_child); }

int bx_file_open(bx_file_lock *lock, int descriptor) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_list(); /* so that no fork comes between the opening and the listing */
    *lock = (bx_file_lock){open_anew(descriptor), 0, open_locks};
    const int error = lock->descriptor < 0 ? errno : 0;
    open_locks = lock;
    unlock_list();
    return error;
}

void bx_file_close(bx_file_lock *lock) {
    lock_list();
    bx_file_lock **link = &open_locks;
    while (*link && *link != lock) link = &(*link)->next;
    if (*link) *link = lock->next;
    if (lock->descriptor >= 0) {
        /* Closing is not enough while a child that is about to exec has the description too. */
        bx_file_set_present(lock, 0);
        flock(lock->descriptor, LOCK_UN);
        bx_file_leave(lock);
        close(lock->descriptor);
    }
    lock->descriptor = -1;
    unlock_list();
}
