/* The lock between processes that write to one mapped file. docs/formats/ has the protocol.
 *
 * It is made of Linux's open file description locks. The system drops them when their holder dies,
 * they take no room in the file, and closing another descriptor of the file leaves them alone.
 * Each function returns 0 or an errno.
 */
#pragma once

/* The bytes that are locked. Their contents do not matter. */
enum { BX_TURNSTILE_BYTE = 0, BX_WRITER_BYTE = 2, BX_PRESENCE_BYTE = 4, BX_UNUSED_BYTE = 6 };

typedef struct bx_file_lock {
    int descriptor; /* -1 once closed, and in a forked child that could not get its own */
    int is_present;
    struct bx_file_lock *next;
} bx_file_lock;

/* Opens the descriptor's file anew, with a shared flock. A forked child gets a description of its
 * own under the same number. */
int bx_file_open(bx_file_lock *lock, int descriptor);
void bx_file_close(bx_file_lock *lock);

int bx_file_try_enter(const bx_file_lock *lock); /* EAGAIN if it is taken */
int bx_file_enter(const bx_file_lock *lock);     /* EAGAIN after 0.1 s, or EINTR for a signal */
void bx_file_leave(const bx_file_lock *lock);

int bx_file_set_present(bx_file_lock *lock, int is_present);

/* These two need only a descriptor for reading. */
int bx_byte_is_locked(int descriptor, int byte); /* 1 if by another description, otherwise 0 */
int bx_share_byte(int descriptor, int byte, int wanted);
