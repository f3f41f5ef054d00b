/* Native stacks, as text with a line "OFFSET LIBRARY" for each frame. The host finds the names.
 *
 * This runs in signal handlers, perhaps on a ruined heap, so it never allocates.
 */
#define _GNU_SOURCE
#include "stacks.h"

#include <errno.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <unwind.h>

/* The function of the interpreter that runs Python code. */
extern void _PyEval_EvalFrameDefault(void) __attribute__((weak));

struct walk {
    struct stack *stack;
    int python_calls_to_pass;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument) {
    struct walk *walk = argument;
    int was_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (_Unwind_GetRegionStart(frame) == (uintptr_t)_PyEval_EvalFrameDefault) {
        if (walk->python_calls_to_pass-- == 0) return _URC_END_OF_STACK;
        walk->stack->depth = 0;
        return _URC_NO_REASON;
    }
    /* A return address may already lie in the next function. */
    walk->stack->addresses[walk->stack->depth++] = was_interrupted ? address : address - 1;
    return walk->stack->depth < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void walk_stack(struct stack *stack, int python_calls_to_pass) {
    struct walk walk = {stack, python_calls_to_pass};
    stack->depth = 0;
    _Unwind_Backtrace(add_frame, &walk);
}

void take_stack(struct stack *stack) { walk_stack(stack, 0); }

struct place {
    uintptr_t address;
    const char *library;
};

static int find_library(struct dl_phdr_info *library, size_t size, void *argument) {
    struct place *place = argument;
    uintptr_t offset = place->address - library->dlpi_addr;
    for (int index = 0; index < library->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) {
            *place = (struct place){offset, library->dlpi_name};
            return 1;
        }
    }
    return 0;
}

size_t describe_stack(const struct stack *stack, char *text) {
    size_t length = 0;
    for (int index = 0; index < stack->depth; index++) {
        struct place place = {stack->addresses[index], NULL};
        if (!dl_iterate_phdr(find_library, &place)) continue;
        size_t room = MOST_TEXT - length;
        size_t written = snprintf(text + length, room, "%lx %s\n", (unsigned long)place.address, place.library);
        if (written >= room) break;
        length += written;
    }
    text[length] = '\0';
    return length;
}

/* The native frames that lie outside so many calls of Python code. */
const char *stack_outside(int python_calls) {
    static char text[MOST_TEXT]; /* The interpreter's lock guards it. */
    struct stack stack;
    walk_stack(&stack, python_calls);
    describe_stack(&stack, text);
    return text;
}

static struct {
    int file;
    pid_t process;
    int is_fatal;
    struct sigaction before;
} watches[NSIG];

static void on_signal(int number) {
    /* Not on the stack, which may be the small one that is kept for an overflow. */
    static char text[MOST_TEXT + 1];
    static char is_writing;
    int error = errno;
    /* From here on, a fault in the walk itself goes straight to Python's handler. */
    if (watches[number].is_fatal) sigaction(number, &watches[number].before, NULL);
    if (getpid() == watches[number].process && !__atomic_test_and_set(&is_writing, __ATOMIC_ACQUIRE)) {
        struct stack stack;
        take_stack(&stack);
        size_t length = describe_stack(&stack, text);
        text[length++] = '\n';
        (void)!write(watches[number].file, text, length);
        __atomic_clear(&is_writing, __ATOMIC_RELEASE);
    } else if (getpid() == watches[number].process && watches[number].is_fatal) {
        sleep(1); /* The threads of one loop crash together, and the first must finish writing. */
    }
    errno = error;
    void (*next)(int) = watches[number].before.sa_handler;
    if (next != SIG_DFL && next != SIG_IGN) next(number);
}

/* At that signal, write the stack and an empty line to the file, and go on to the handler that it has now. */
void write_stack_at(int number, int file, int is_fatal) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_NODEFER | SA_RESTART};
    watches[number].file = file;
    watches[number].process = getpid();
    watches[number].is_fatal = is_fatal;
    sigaction(number, &action, &watches[number].before);
}
