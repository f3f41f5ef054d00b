/* Which functions a program reaches. Each gets a breakpoint that is taken away at its first call, so that a run costs
 * hardly more than it would. Every call is written out at once, since the program may crash.
 */
#if defined(__x86_64__)
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define BREAKPOINT 0xCC
#define PAGE 4096UL

static struct function {
    unsigned char *start;
    size_t number;
    unsigned char first_byte;
} *functions;
static size_t count, *missed, missed_count;
static int notes, pauses;

static int by_start(const void *first, const void *second) {
    const struct function *one = first, *other = second;
    return (one->start > other->start) - (one->start < other->start);
}

static void on_breakpoint(int number, siginfo_t *details, void *context) {
    greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    struct function wanted = {(unsigned char *)*next - 1};
    struct function *function = bsearch(&wanted, functions, count, sizeof wanted, by_start);
    if (!function) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    --*next;
    if (__atomic_exchange_n(function->start, function->first_byte, __ATOMIC_ACQ_REL) != BREAKPOINT) return;
    if (pauses) {
        missed[__atomic_fetch_add(&missed_count, 1, __ATOMIC_ACQ_REL)] = function - functions;
        return;
    }
    int error = errno;
    char note[48];
    (void)!write(notes, note, snprintf(note, sizeof note, "{\"reached\": %zu}\n", function->number));
    errno = error;
}

/* A note gives a function by its place among `starts`, of which no two may be the same. Returns 0, or why not. */
int watch_functions(const uintptr_t *starts, size_t how_many, int file) {
    functions = calloc(how_many, sizeof *functions);
    missed = calloc(how_many, sizeof *missed);
    if (!functions || !missed) return ENOMEM;
    count = how_many;
    notes = file;
    for (size_t index = 0; index < count; index++)
        functions[index] = (struct function){(unsigned char *)starts[index], index, *(unsigned char *)starts[index]};
    qsort(functions, count, sizeof *functions, by_start);
    struct sigaction action = {.sa_sigaction = on_breakpoint, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGTRAP, &action, NULL);
    uintptr_t writable = 0;
    for (struct function *function = functions; function < functions + count; function++) {
        uintptr_t page = (uintptr_t)function->start & -PAGE;
        if (page != writable && mprotect((void *)page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC)) return errno;
        writable = page;
        if (function->first_byte != BREAKPOINT) *function->start = BREAKPOINT;
    }
    return 0;
}

void pause_watching(void) { pauses++; }

/* What was called during the pause counts again from now on. */
void resume_watching(void) {
    if (--pauses) return;
    while (missed_count) *functions[missed[--missed_count]].start = BREAKPOINT;
}
#endif
