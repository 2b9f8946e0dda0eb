"""Builds a library like a framework's: oneDNN's functions are in it as local symbols only."""

import subprocess

from elftools.elf.elffile import ELFFile

_SOURCE = """
#include <dlfcn.h>
const char type_name[] = "11dnnl_engine";
static const char *const names[] = {%(names)s};
__attribute__((used)) static void *addresses[%(count)d];
__attribute__((constructor)) static void find_all(void) {
    void *real = dlopen("%(real)s", RTLD_NOW | RTLD_LOCAL);
    for (int i = 0; i < %(count)d; i++) addresses[i] = dlsym(real, names[i]);
}
%(jumps)s
"""
_JUMP = '__asm__(".text; .type {name}, @function; {name}: jmp *addresses+{offset}(%rip)");'
_RUNTIME = ("omp_get_max_threads", "omp_get_thread_limit", "omp_set_num_threads")


def exported_functions(library):
    with open(library, "rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        return [s.name for s in symbols if s["st_info"]["type"] == "STT_FUNC" and s["st_value"]]


def build_hidden(real, path, dropped=(), *flags):
    """Each function jumps to that of `real`, which only this library can see."""
    names = [name for name in exported_functions(real) if name.removeprefix("dnnl_") not in dropped]
    names += _RUNTIME
    source = _SOURCE % {
        "names": ", ".join(f'"{name}"' for name in names),
        "count": len(names),
        "real": real,
        "jumps": "\n".join(_JUMP.format(name=name, offset=8 * i) for i, name in enumerate(names)),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-xc", "-", "-shared", "-fPIC", *flags, "-o", path, "-ldl"]
    subprocess.run(command, input=source, text=True, check=True)
    return path
