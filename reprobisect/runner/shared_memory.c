/* Preloaded under Landlock. The C library keeps shared memory and semaphores in /dev/shm, which belongs to the whole
   machine. These keep them in the run's own folder, so that multiprocessing and DataLoader still work. */
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static char folder[PATH_MAX / 2];

__attribute__((constructor)) static void find_folder(void) {
    const char *given = getenv("REPROBISECT_SHARED_MEMORY");
    snprintf(folder, sizeof folder, "%s", given ? given : "/dev/shm");
}

static const char *place(char *path, const char *name) {
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

int shm_open(const char *name, int flags, mode_t mode) {
    char path[PATH_MAX];
    return open(place(path, name), flags | O_CLOEXEC, mode);
}

int shm_unlink(const char *name) {
    char path[PATH_MAX];
    return unlink(place(path, name));
}

sem_t *sem_open(const char *name, int flags, ...) {
    int file = shm_open(name, O_RDWR | (flags & (O_CREAT | O_EXCL)), 0600);
    if (file < 0) return SEM_FAILED;
    int is_new = (flags & O_CREAT) && lseek(file, 0, SEEK_END) == 0 && ftruncate(file, sizeof(sem_t)) == 0;
    sem_t *semaphore = mmap(NULL, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (semaphore == MAP_FAILED) return SEM_FAILED;
    if (is_new) {
        va_list more;
        va_start(more, flags);
        va_arg(more, mode_t);
        sem_init(semaphore, 1, va_arg(more, unsigned));
        va_end(more);
    }
    return semaphore;
}

int sem_close(sem_t *semaphore) { return munmap(semaphore, sizeof(sem_t)); }

int sem_unlink(const char *name) { return shm_unlink(name); }
