// An extension module that calls back into Python, and burns CPU time without the GIL.
#include <Python.h>
#include <pthread.h>
#include <time.h>

static long cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) void c_burn(long ms) {
    for (long end = cpu_ms() + ms; cpu_ms() < end;)
        for (volatile int step = 0; step < 100000; step++) continue;
}

__attribute__((noinline)) PyObject *c_inner(PyObject *function) {
    return PyObject_CallNoArgs(function);
}

static PyObject *c_outer(PyObject *module, PyObject *function) {
    (void)module;
    return c_inner(function);
}

static PyObject *c_without_gil(PyObject *module, PyObject *ms) {
    long length = PyLong_AsLong(ms);
    PyThreadState *state = PyEval_SaveThread();
    c_burn(length);
    PyEval_RestoreThread(state);
    return Py_NewRef(module);
}

static void *c_thread(void *function) {
    pthread_setname_np(pthread_self(), "from-c");
    c_burn(150);
    PyGILState_STATE state = PyGILState_Ensure();
    Py_XDECREF(c_inner(function));
    PyGILState_Release(state);
    return NULL;
}

static PyObject *c_in_own_thread(PyObject *module, PyObject *function) {
    pthread_t thread;
    PyThreadState *state = PyEval_SaveThread();
    if (pthread_create(&thread, NULL, c_thread, function) == 0) pthread_join(thread, NULL);
    PyEval_RestoreThread(state);
    return Py_NewRef(module);
}

static PyMethodDef methods[] = {{"call", c_outer, METH_O, NULL},
                                {"without_gil", c_without_gil, METH_O, NULL},
                                {"in_own_thread", c_in_own_thread, METH_O, NULL},
                                {0}};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0}};

PyMODINIT_FUNC PyInit_bridge(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "bridge", .m_methods = methods,
                                 .m_slots = slots};
    return PyModuleDef_Init(&module);
}
