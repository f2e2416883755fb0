// Has the interpreter linked in. Runs argv[1], and then waits on a condition of its own.
#include <pthread.h>
#include <time.h>

void Py_Initialize(void);
int PyRun_SimpleStringFlags(const char *code, void *flags);

__attribute__((noinline)) void wait_for_work(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
    struct timespec deadline = {time(NULL) + 2, 0};
    pthread_mutex_lock(&mutex);
    pthread_cond_timedwait(&work, &mutex, &deadline);
}

int main(int count, char **words) {
    Py_Initialize();
    if (count != 2 || PyRun_SimpleStringFlags(words[1], NULL)) return 1;
    wait_for_work();
    return 0;
}
