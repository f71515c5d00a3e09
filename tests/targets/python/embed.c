/* C calls Python, which calls C, which calls Python, which calls C. */
#include <Python.h>

#include <time.h>

__attribute__((noinline)) static PyObject *c_leaf(PyObject *self, PyObject *unused)
{
    for (volatile int i = 0; i < 500000; i++)
        continue;
    return PyBool_FromLong(clock() < CLOCKS_PER_SEC * 4 / 10);
}

__attribute__((noinline)) static PyObject *c_middle(PyObject *self, PyObject *callback)
{
    PyObject *result = PyObject_CallNoArgs(callback);
    if (!result)
        abort();
    return result;
}

int main(void)
{
    static PyMethodDef methods[] = {{"leaf", c_leaf, METH_NOARGS}, {"middle", c_middle, METH_O}, {0}};
    Py_Initialize();
    PyModule_AddFunctions(PyImport_AddModule("__main__"), methods);
    int failed = PyRun_SimpleString("def inner(): return leaf()\n"
                                    "def outer(): return middle(inner)\n"
                                    "while outer(): pass\n");
    return failed || Py_FinalizeEx();
}
