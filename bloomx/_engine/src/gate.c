#include "sync.h"

static uint32_t threads_inside, forks_waiting;
static _Thread_local unsigned depth;

int bx_gate_try_enter(void) {
    if (depth++) return 1;
    BX_ADD(&threads_inside, 1);
    if (!__atomic_load_n(&forks_waiting, __ATOMIC_SEQ_CST)) return 1;
    bx_gate_leave();
    return 0;
}

void bx_gate_enter(void) {
    while (!bx_gate_try_enter()) bx_await(&forks_waiting, 0);
}

void bx_gate_leave(void) {
    if (!--depth) BX_ADD(&threads_inside, -1);
}

int bx_gate_is_entered(void) { return depth != 0; }

void bx_gate_close(void) {
    BX_ADD(&forks_waiting, 1);
    for (unsigned turns = 0; __atomic_load_n(&threads_inside, __ATOMIC_SEQ_CST) != (depth != 0);)
        bx_pause(&turns);
}

void bx_gate_open(void) { BX_ADD(&forks_waiting, -1); }

void bx_gate_open_in_child(void) {
    threads_inside = depth != 0;
    forks_waiting = 0;
}
