"""Prints `layouts.h`, from the headers of the interpreters given: one for each kind of build."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import NamedTuple

_ASK = """
import dis, json, sys, sysconfig
print(json.dumps([sys.version_info.minor, "t" in sys.abiflags, sysconfig.get_path("include"),
                  getattr(dis, "_all_opmap", dis.opmap)]))
"""
_HEADERS = (
    "pycore_runtime.h",
    "pycore_interp.h",
    "pycore_frame.h",
    "pycore_interpframe.h",
    "pycore_dict.h",
    "pycore_moduleobject.h",
)
_CALLING = re.compile(r"(INSTRUMENTED_)?(PRE)?CALL(_.*)?")
_CALLING_NO_C = re.compile(r"INTRINSIC|ALLOC_AND_ENTER|BOUND|PYFUNC|(?<!NON)_PY(_|$)")

# A value of the layout, and its field or C expression from each minor version on.
_FIELDS: dict[str, dict[int, str | None]] = {
    "string_kind_shift": {10: "kind_shift()"},
    "runtime_interpreters": {10: "_PyRuntimeState.interpreters.head", 13: None},
    "interpreter_next": {10: "PyInterpreterState.next", 13: None},
    "interpreter_threads": {
        10: "PyInterpreterState.tstate_head",
        11: "PyInterpreterState.threads.head",
        13: None,
    },
    "interpreter_sys": {10: "PyInterpreterState.sysdict", 13: None},
    "thread_next": {10: "PyThreadState.next", 13: None},
    "thread_id": {10: "PyThreadState.thread_id", 13: None},
    "thread_frame": {10: "PyThreadState.frame", 11: None},
    "thread_cframe": {10: "PyThreadState.cframe", 13: None},
    "cframe_frame": {11: "_PyCFrame.current_frame", 13: None},
    "cframe_previous": {10: "CFrame.previous", 11: "_PyCFrame.previous", 13: None},
    "frame_previous": {10: "Frame.f_back", 11: "Frame.previous"},
    "frame_code": {10: "Frame.f_code", 13: "Frame.f_executable"},
    "frame_globals": {10: "Frame.f_globals"},
    "frame_instruction": {10: "Frame.f_lasti", 11: "Frame.prev_instr", 13: None},
    "frame_owner": {11: "Frame.owner", 13: None},
    "frame_locals": {10: "Frame.f_localsplus", 11: "Frame.localsplus"},
    "code_name": {10: "PyCodeObject.co_name", 11: "PyCodeObject.co_qualname"},
    "code_file": {10: "PyCodeObject.co_filename"},
    "code_lines": {10: "PyCodeObject.co_linetable"},
    "code_first_line": {10: "PyCodeObject.co_firstlineno"},
    "code_first_traceable": {11: "PyCodeObject._co_firsttraceable"},
    "code_version": {12: "PyCodeObject.co_version"},
    "code_bytecode": {10: "PyCodeObject.co_code", 11: "PyCodeObject.co_code_adaptive"},
    "code_end": {10: "sizeof(PyCodeObject)", 11: "PyCodeObject.co_code_adaptive"},
    "code_flags": {10: "PyCodeObject.co_flags"},
    "code_argument_count": {10: "PyCodeObject.co_argcount"},
    "code_keyword_count": {10: "PyCodeObject.co_kwonlyargcount"},
    "code_variable_names": {10: "PyCodeObject.co_varnames", 11: "PyCodeObject.co_localsplusnames"},
    "code_variable_kinds": {11: "PyCodeObject.co_localspluskinds"},
    "frame_function": {11: "Frame.f_func", 12: None},
    "function_version": {11: "PyFunctionObject.func_version", 12: None},
    "object_type": {10: "PyObject.ob_type"},
    "object_size": {10: "PyVarObject.ob_size"},
    "bytes_data": {10: "PyBytesObject.ob_sval"},
    "module_dict": {10: "PyModuleObject.md_dict"},
    "string_length": {10: "PyASCIIObject.length"},
    "string_state": {10: "PyASCIIObject.state"},
    "string_ascii_data": {10: "sizeof(PyASCIIObject)"},
    "string_data": {10: "sizeof(PyCompactUnicodeObject)"},
    "dict_keys": {10: "PyDictObject.ma_keys"},
    "dict_values": {10: "PyDictObject.ma_values"},
    "values_items": {11: "PyDictValues.values"},
    # No header of 3.10 has the keys. They begin with five words, of which these are the size, the
    # count and the end.
    "keys_index_size": {10: "8", 11: "PyDictKeysObject.dk_log2_index_bytes"},
    "keys_count": {10: "32", 11: "PyDictKeysObject.dk_nentries"},
    "keys_indices": {10: "40", 11: "PyDictKeysObject.dk_indices"},
    "keys_kind": {11: "PyDictKeysObject.dk_kind"},
    "tuple_items": {10: "PyTupleObject.ob_item"},
    "set_size": {10: "PySetObject.used"},
    "type_name": {10: "PyTypeObject.tp_name"},
    "type_dict": {10: "PyTypeObject.tp_dict"},
    "type_size": {10: "PyTypeObject.tp_basicsize"},
    "type_flags": {10: "PyTypeObject.tp_flags"},
    "type_dict_offset": {10: "PyTypeObject.tp_dictoffset"},
    "type_shared_keys": {11: "PyHeapTypeObject.ht_cached_keys"},
}
_ONLY_3_10 = {
    "frame_stack": "Frame.f_valuestack",
    "frame_stack_depth": "Frame.f_stackdepth",
    "frame_generator": "Frame.f_gen",
    "code_stack_size": "PyCodeObject.co_stacksize",
    "function_code": "PyFunctionObject.func_code",
    "function_name": "PyFunctionObject.func_qualname",
    "generator_name": "PyGenObject.gi_qualname",
    "method_function": "PyMethodObject.im_func",
    "type_mro": "PyTypeObject.tp_mro",
    "code_cell_names": "PyCodeObject.co_cellvars",
    "code_free_names": "PyCodeObject.co_freevars",
}
_FREE_THREADED = {
    "frame_bytecode_copy": "Frame.tlbc_index",
    "code_bytecode_copies": "PyCodeObject.co_tlbc",
}
_PUBLISHED = {
    "is_free_threaded": "free_threaded",
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "interpreter_sys": "interpreter_state.sysdict",
    "thread_next": "thread_state.next",
    "thread_id": "thread_state.thread_id",
    "thread_frame": "thread_state.current_frame",
    "frame_instruction": "interpreter_frame.instr_ptr",
    "frame_owner": "interpreter_frame.owner",
}
_PROBE = """
#if PY_MINOR_VERSION == 10
typedef PyFrameObject Frame;
#else
typedef _PyInterpreterFrame Frame;
#endif

static size_t kind_shift(void) {
    PyASCIIObject string = {.state = {.kind = 7, .compact = 1, .ascii = 1}};
    unsigned state;
    memcpy(&state, &string.state, sizeof state);
    if (state >> __builtin_ctz(state) != 31) abort();
    return __builtin_ctz(state);
}
"""


class Build(NamedTuple):
    minor: int
    is_free_threaded: bool
    include: str
    opcodes: dict[str, int]


def _sources(build: Build) -> Iterator[tuple[str, str]]:
    for name, history in _FIELDS.items():
        known = [source for minor, source in history.items() if minor <= build.minor]
        if known and known[-1]:
            yield name, known[-1]
    if build.minor == 10:
        yield from _ONLY_3_10.items()
    if build.is_free_threaded:
        yield from _FREE_THREADED.items()
    if build.minor >= 13:
        for name, field in _PUBLISHED.items():
            yield f"published.{name}", f"_Py_DebugOffsets.{field}"


def _measure(build: Build) -> list[str]:
    headers = [f"internal/{name}" for name in _HEADERS]
    lines = ["#define Py_BUILD_CORE", "#include <Python.h>", "#include <frameobject.h>"]
    lines += [f"#include <{each}>" for each in headers if Path(build.include, each).exists()]
    lines += ["#include <stddef.h>", _PROBE, "int main(void) {"]
    for name, source in _sources(build):
        value = f"offsetof({source.replace('.', ', ', 1)})" if "." in source else source
        lines.append(f'printf(".{name} = %zu\\n", (size_t){value});')
    with TemporaryDirectory() as folder:
        probe = Path(folder, "probe")
        command = ["gcc", "-w", "-xc", "-", f"-I{build.include}", "-o", str(probe)]
        subprocess.run(command, input="\n".join([*lines, "}"]), text=True, check=True)
        return subprocess.check_output([probe], text=True).splitlines()


def _calling_opcodes(build: Build) -> str:
    bits = sum(
        1 << number
        for name, number in build.opcodes.items()
        if _CALLING.fullmatch(name) and not _CALLING_NO_C.search(name)
    )
    return ", ".join(hex(bits >> shift & 2**64 - 1) for shift in range(0, 256, 64))


def layout_of(python: str) -> str:
    build = Build(*json.loads(subprocess.check_output([python, "-I", "-c", _ASK])))
    values = [
        f".minor = {build.minor}",
        f".is_free_threaded = {build.is_free_threaded:d}",
        f".calling_opcodes = {{{_calling_opcodes(build)}}}",
        *_measure(build),
    ]
    unbroken = ", ".join(each.replace(" ", "~") for each in values)
    text = fill(f"{{{unbroken}}},", 100, initial_indent=" " * 4, subsequent_indent=" " * 5)
    return text.replace("~", " ")


def header(pythons: Iterable[str]) -> str:
    return "\n".join(
        [
            "// Written by generate_layouts.py. Do not edit.",
            "// clang-format off",
            "#pragma once\n",
            '#include "runtimes/cpython/layout.h"\n',
            "static const Layout layouts[] = {",
            *map(layout_of, pythons),
            "};",
        ]
    )


if __name__ == "__main__":
    print(header(sys.argv[1:]))
