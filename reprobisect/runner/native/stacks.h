#include <stddef.h>
#include <stdint.h>

#define MOST_FRAMES 160
#define MOST_TEXT (MOST_FRAMES * 256)

/* The native frames of one thread, innermost first, down to the Python function that called them. */
struct stack {
    uintptr_t addresses[MOST_FRAMES];
    int depth;
};

void take_stack(struct stack *stack);
size_t describe_stack(const struct stack *stack, char *text);
