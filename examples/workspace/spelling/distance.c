// Levenshtein's distance between two words, as an extension module.

#include <Python.h>

static PyObject *edits(PyObject *module, PyObject *arguments) {
  PyObject *one, *other;
  if (!PyArg_ParseTuple(arguments, "UU", &one, &other)) return NULL;
  Py_ssize_t length = PyUnicode_GetLength(other);
  // For each start of `other`, its distance from as much of `one` as has been read.
  Py_ssize_t *row = PyMem_New(Py_ssize_t, length + 1);
  if (!row) return PyErr_NoMemory();
  for (Py_ssize_t j = 0; j <= length; j++) row[j] = j;
  for (Py_ssize_t i = 0; i < PyUnicode_GetLength(one); i++) {
    Py_ssize_t diagonal = row[0]++;
    for (Py_ssize_t j = 0; j < length; j++) {
      Py_ssize_t replaced = diagonal + (PyUnicode_ReadChar(one, i) != PyUnicode_ReadChar(other, j));
      diagonal = row[j + 1];
      row[j + 1] = Py_MIN(replaced, Py_MIN(row[j], diagonal) + 1);
    }
  }
  PyObject *result = PyLong_FromSsize_t(row[length]);
  PyMem_Free(row);
  return result;
}

static PyMethodDef functions[] = {
    {"edits", edits, METH_VARARGS, "Counts the letters to add, drop or replace to turn one word into the other."},
    {NULL},
};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "distance", NULL, -1, functions};

PyMODINIT_FUNC PyInit_distance(void) { return PyModule_Create(&definition); }
