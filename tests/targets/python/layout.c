/* Prints the column of src/runtime/python/layouts.def for the Python whose headers it is built with. */
#define Py_BUILD_CORE
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>

#define SINCE(minor) (PY_MINOR_VERSION >= (minor))
#if SINCE(11)
#include <internal/pycore_frame.h>
#endif
#if SINCE(14)
#include <internal/pycore_interpframe_structs.h>
#endif

#define NUMBER(name, value) printf(#name " %d\n", (int)(value))
#define OFFSET(name, type, member) NUMBER(name, offsetof(type, member))
#define AT(name, member) printf(#name " AT(%zu)\n", offsetof(_Py_DebugOffsets, member))

#if SINCE(13)
#define EITHER(name, type, member, published) AT(name, published)
#else
#define EITHER(name, type, member, published) OFFSET(name, type, member)
#endif

static void print_interpreters(void)
{
    EITHER(runtime_interpreters, _PyRuntimeState, interpreters.head, runtime_state.interpreters_head);
    EITHER(interpreter_next, PyInterpreterState, next, interpreter_state.next);
    EITHER(interpreter_gc, PyInterpreterState, gc, interpreter_state.gc);
    EITHER(gc_collecting, struct _gc_runtime_state, collecting, gc.collecting);
    OFFSET(gil_holder, struct _gil_runtime_state, last_holder);
    OFFSET(gil_locked, struct _gil_runtime_state, locked);
    NUMBER(gil_size, sizeof(struct _gil_runtime_state));
#if SINCE(11)
    EITHER(interpreter_threads, PyInterpreterState, threads.head, interpreter_state.threads_head);
#else
    OFFSET(interpreter_threads, PyInterpreterState, tstate_head);
#endif
#if SINCE(12)
    EITHER(interpreter_gil, PyInterpreterState, ceval.gil, interpreter_state.ceval_gil);
#else
    OFFSET(runtime_gil, _PyRuntimeState, ceval.gil);
#endif
#if SINCE(15)
    AT(gc_frame, gc.frame);
#endif
}

static void print_threads(void)
{
    EITHER(thread_next, PyThreadState, next, thread_state.next);
    EITHER(thread_interpreter, PyThreadState, interp, thread_state.interp);
    EITHER(thread_pthread, PyThreadState, thread_id, thread_state.thread_id);
    OFFSET(thread_handled, PyThreadState, exc_info);
    OFFSET(handled_value, _PyErr_StackItem, exc_value);
    OFFSET(handled_previous, _PyErr_StackItem, previous_item);
#if SINCE(11)
    EITHER(thread_tid, PyThreadState, native_thread_id, thread_state.native_thread_id);
#endif
#if SINCE(15)
    AT(thread_raised, thread_state.current_exception);
#elif SINCE(12)
    OFFSET(thread_raised, PyThreadState, current_exception);
#else
    OFFSET(thread_raised, PyThreadState, curexc_type);
#endif
#if SINCE(13)
    AT(thread_frame, thread_state.current_frame);
#elif SINCE(11)
    OFFSET(thread_frame, PyThreadState, cframe);
    OFFSET(cframe_frame, _PyCFrame, current_frame);
#else
    OFFSET(thread_frame, PyThreadState, frame);
#endif
#if SINCE(14)
    AT(thread_size, thread_state.size);
#endif
}

static void print_frames(void)
{
#if SINCE(11)
    EITHER(frame_previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
    EITHER(frame_code, _PyInterpreterFrame, f_code, interpreter_frame.executable);
    EITHER(frame_instruction, _PyInterpreterFrame, prev_instr, interpreter_frame.instr_ptr);
    EITHER(frame_locals, _PyInterpreterFrame, localsplus, interpreter_frame.localsplus);
    OFFSET(frame_globals, _PyInterpreterFrame, f_globals);
#else
    OFFSET(frame_previous, PyFrameObject, f_back);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_instruction, PyFrameObject, f_lasti);
    OFFSET(frame_locals, PyFrameObject, f_localsplus);
    OFFSET(frame_globals, PyFrameObject, f_globals);
#endif
#if SINCE(12)
    EITHER(frame_owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
#elif SINCE(11)
    OFFSET(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if SINCE(14)
    NUMBER(least_entry_owner, FRAME_OWNED_BY_INTERPRETER);
    AT(frame_top, interpreter_frame.stackpointer);
    AT(generator_frame, gen_object.gi_iframe);
#elif SINCE(11)
#if SINCE(12)
    NUMBER(least_entry_owner, FRAME_OWNED_BY_CSTACK);
#endif
    OFFSET(frame_depth, _PyInterpreterFrame, stacktop);
    OFFSET(generator_frame, PyGenObject, gi_iframe);
#else
#if SINCE(10)
    OFFSET(frame_depth, PyFrameObject, f_stackdepth);
    OFFSET(frame_values, PyFrameObject, f_valuestack);
#else
    OFFSET(frame_top, PyFrameObject, f_stacktop);
#endif
    OFFSET(generator_frame, PyGenObject, gi_frame);
#endif
}

static void print_code(void)
{
    EITHER(code_file, PyCodeObject, co_filename, code_object.filename);
    EITHER(code_first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
#if SINCE(11)
    EITHER(code_name, PyCodeObject, co_qualname, code_object.qualname);
    EITHER(code_instructions, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
#else
    OFFSET(code_name, PyCodeObject, co_name);
#endif
#if SINCE(10)
    EITHER(code_lines, PyCodeObject, co_linetable, code_object.linetable);
#else
    OFFSET(code_lines, PyCodeObject, co_lnotab);
#endif
#if SINCE(14) && defined(Py_GIL_DISABLED)
    AT(code_copies, code_object.co_tlbc);
    AT(frame_copy, interpreter_frame.tlbc_index);
#endif
}

static void print_objects(void)
{
    NUMBER(object_head, sizeof(PyObject));
    EITHER(object_type, PyObject, ob_type, pyobject.ob_type);
    EITHER(type_name, PyTypeObject, tp_name, type_object.tp_name);
    EITHER(bytes_data, PyBytesObject, ob_sval, bytes_object.ob_sval);
    EITHER(tuple_items, PyTupleObject, ob_item, tuple_object.ob_item);
    EITHER(list_items, PyListObject, ob_item, list_object.ob_item);
    EITHER(dict_keys, PyDictObject, ma_keys, dict_object.ma_keys);
    EITHER(dict_values, PyDictObject, ma_values, dict_object.ma_values);
    OFFSET(set_mask, PySetObject, mask);
    OFFSET(set_table, PySetObject, table);
    OFFSET(function_closure, PyFunctionObject, func_closure);
    OFFSET(function_code, PyFunctionObject, func_code);
#if PY_MINOR_VERSION >= 12
    OFFSET(code_version, PyCodeObject, co_version);
#endif
    EITHER(str_length, PyASCIIObject, length, unicode_object.length);
    EITHER(str_state, PyASCIIObject, state, unicode_object.state);
    NUMBER(str_ascii_data, sizeof(PyASCIIObject));
    NUMBER(str_data, sizeof(PyCompactUnicodeObject));

    PyASCIIObject text = {.state.kind = 1};
    unsigned state;
    memcpy(&state, &text.state, sizeof(state));
    NUMBER(str_kind_shift, __builtin_ctz(state));
}

int main(void)
{
    print_interpreters();
    print_threads();
    print_frames();
    print_code();
    print_objects();
}
