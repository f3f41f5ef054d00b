/* Gives a Python exception the stack of the C++ exception from which it was made.
 *
 * A binding catches the C++ exception, sets the Python error, and lets the former be destroyed. So the stack is taken
 * at the throw, and handed to whichever Python error is set at the destruction. One that C++ has handled finds none.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#include "stacks.h"

#define MOST_IN_FLIGHT 64

/* The interpreter's stable interface, declared here so that its headers are not needed. */
int Py_IsInitialized(void);
int PyGILState_Check(void);
void *PyErr_Occurred(void);
void PyErr_Fetch(void **type, void **value, void **traceback);
void PyErr_NormalizeException(void **type, void **value, void **traceback);
void PyErr_Restore(void *type, void *value, void *traceback);
void *PyUnicode_DecodeFSDefault(const char *text);
int PyObject_HasAttrString(void *object, const char *name);
int PyObject_SetAttrString(void *object, const char *name, void *value);
void Py_DecRef(void *object);

typedef void (*destructor)(void *);
typedef void (*thrower)(void *, void *, destructor);

static struct flight {
    void *exception;
    destructor destroy;
    struct stack stack;
} flights[MOST_IN_FLIGHT];

static void hand_to_python(const struct stack *stack) {
    static char text[MOST_TEXT]; /* The interpreter's lock guards it. */
    void *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    /* One with a traceback was raised in Python, and only passes through. */
    const char *name = traceback ? "_passed_through_" : "_thrown_at_";
    if (value && !PyObject_HasAttrString(value, name)) {
        describe_stack(stack, text);
        void *described = PyUnicode_DecodeFSDefault(text);
        if (described) PyObject_SetAttrString(value, name, described);
        Py_DecRef(described);
    }
    PyErr_Restore(type, value, traceback);
}

static void land(void *exception) {
    struct flight *flight = flights;
    while (__atomic_load_n(&flight->exception, __ATOMIC_ACQUIRE) != exception) flight++;
    destructor destroy = flight->destroy;
    if (Py_IsInitialized() && PyGILState_Check() && PyErr_Occurred()) hand_to_python(&flight->stack);
    __atomic_store_n(&flight->exception, NULL, __ATOMIC_RELEASE);
    if (destroy) destroy(exception);
}

void __cxa_throw(void *exception, void *type, destructor destroy);

/* That of the C++ runtime which the caller would have used. Python loads each module's libraries apart. */
static thrower real_thrower(void *caller) {
    Dl_info place;
    const char *libraries[] = {dladdr(caller, &place) ? place.dli_fname : "", "libstdc++.so.6", "libc++abi.so.1"};
    for (int index = 0; index < 3; index++) {
        void *library = dlopen(libraries[index], RTLD_LAZY | RTLD_NOLOAD);
        thrower found = library ? (thrower)dlsym(library, "__cxa_throw") : NULL;
        if (found && found != __cxa_throw) return found;
    }
    abort();
}

void __cxa_throw(void *exception, void *type, destructor destroy) {
    /* The search takes a millisecond in a large library, and most throws come from the same few places. */
    static __thread struct {
        void *caller;
        thrower real;
    } last;
    if (last.caller != __builtin_return_address(0)) {
        last.caller = __builtin_return_address(0);
        last.real = real_thrower(last.caller);
    }
    for (struct flight *flight = flights; flight < flights + MOST_IN_FLIGHT; flight++) {
        void *vacant = NULL;
        if (__atomic_compare_exchange_n(&flight->exception, &vacant, exception, 0, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
            flight->destroy = destroy;
            take_stack(&flight->stack);
            last.real(exception, type, land);
        }
    }
    last.real(exception, type, destroy);
}
