"""Tells the thread names, loader names and settings that give nothing away."""

import re

# Linux cuts a thread's or a program's name to this.
OS_NAME_LENGTH = 15

_RUNTIME_THREADS = (
    *("Attach Listener", "Common-Cleaner", "DestroyJavaVM", "Finalizer", "Java2D Disposer"),
    *("Monitor Deflation Thread", "Notification Thread", "Reference Handler", "Service Thread"),
    *(
        "Signal Dispatcher",
        "Sweeper thread",
        "VM Periodic Task Thread",
        "VM Thread",
        "process reaper",
    ),
    *("Surrogate Locker Thread (Concurrent GC)", "Concurrent Mark-Sweep GC Thread", "StrDedup"),
    *("StringDedupThread", "G1 Main Marker", "G1 Service", "G1 Young RemSet Sampling"),
    *("JFR Periodic Tasks", "JFR Recorder Thread", "JFR Recording Scheduler", "JFR Sampler Thread"),
    *("JFR Shutdown Hook", "JFR Thread Sampler", "JFR request timer", "VM JFR Buffer Thread"),
    *(
        "RMI Reaper",
        "RMI TCP Connection(idle)",
        "VirtualThread-unblocker",
        "VirtualThread-unparker",
    ),
    *("ZDirector", "ZDriver", "ZDriverMajor", "ZDriverMinor", "ZStat", "ZUncommitter", "ZUnmapper"),
    *("C1 CompilerThread", "C2 CompilerThread", "ForkJoinPool.commonPool-worker-"),
    *("java", "main", "MainThread", "Main Thread", "tokio-runtime-worker"),
    *(
        "system",
        "InnocuousThreadGroup",
        "CarrierThreads",
        "VirtualThreads",
        "RMI Runtime",
    ),  # groups
)
_KNOWN_THREADS = {each for name in _RUNTIME_THREADS for each in (name, name[:OS_NAME_LENGTH])}

_NUMBERED_RUNTIME_THREAD = re.compile(
    r"(?:C[12] CompilerThread|G1 Conc#|G1 Refine#|ForkJoinPool\.commonPool-worker-|ZWorker\w{0,5}#)"
    r"[0-9]{1,4}|(?:GC task thread|Gang worker)#[0-9]{1,4} \([A-Za-z0-9 ]{1,32}\)"
)
# Ordinary words and short numbers, ending in one. An address, a host or a token is not that.
_WORD = r"(?:[A-Z]{1,5}|[A-Z]{0,5}[a-z]{1,14}(?:[A-Z][a-z]{1,14}){0,3})"
_WORDS_AFTER = rf"(?:[-_ ]{_WORD}){{0,3}}"
_POOL_THREAD = re.compile(
    rf"{_WORD}{_WORDS_AFTER}(?:[-_ ][0-9]{{1,5}}{_WORDS_AFTER})?[-_ #]#?[0-9]{{1,4}}"
)

RUNTIME_LOADERS = ("app", "boot", "bootstrap", "platform")

_AMOUNT = r"true|false|off|-?[0-9]+(?:\.[0-9]+)? ?(?:[num]?s|[mhdk]|/ ?[num]?[smhd]|[kMG]?B)?"
_WORDS = r"[\w.:+~ -]{1,64}"
# The values that each setting may keep. Others, such as filters and file names, are free text.
_SETTINGS = {
    name: re.compile(values, re.ASCII)
    for names, values in {
        "alloc alluser chunksize chunktime cutoff debugSymbols depth enabled format": _AMOUNT,
        "interval jstackdepth kernelSymbols live lock nativelock nativemem nobatch": _AMOUNT,
        "safemode stackTrace threshold throttle wall": _AMOUNT,
        "period": f"{_AMOUNT}|beginChunk|endChunk|everyChunk",
        "clock cstack engine event level ring version": _WORDS,
        "begin end file filter": "",
    }.items()
    for name in names.split()
}
# `event` may also be a function to trace. Those of perf mostly have hyphens, as no function has.
_NO_CODE = re.compile(
    rf"{_AMOUNT}|beginChunk|endChunk|everyChunk|cpu|wall|[ic]timer|alloc|lock|cycles|instructions"
    r"|branches|\w+(?:-\w+)+"
)


def is_runtime_thread(name: str) -> bool:
    return name in _KNOWN_THREADS or bool(_NUMBERED_RUNTIME_THREAD.fullmatch(name))


def is_pool_thread(name: str) -> bool:
    return len(name) <= 80 and bool(_POOL_THREAD.fullmatch(name))


def is_plain_setting(name: str, value: str) -> bool:
    return name in _SETTINGS and bool(_SETTINGS[name].fullmatch(value))


def is_setting_name(name: str) -> bool:
    return name in _SETTINGS


def names_no_code(setting_value: str) -> bool:
    return bool(_NO_CODE.fullmatch(setting_value))
