"""An exception as a message that shows the user's own lines, and none of the library's."""

import linecache
import sys
import traceback

from neurosim.errors import NeurosimError


def explain(error: BaseException) -> str:
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_users(frame.f_globals.get("__name__", ""), frame.f_code.co_filename)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1))
        message = f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, NeurosimError):
        message = str(error)
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    elif places or isinstance(error, MemoryError):
        message = f"{type(error).__name__}: {error}"
    else:  # not the user's doing, so all of it is needed to report the fault
        return "".join(traceback.format_exception(error)).rstrip()
    linecache.checkcache()
    return message + "".join(
        f'\n  File "{file}", line {line}\n    {linecache.getline(file, line).strip()}'
        for file, line in places[-5:]
    )


def is_users(module: str, file: str) -> bool:
    package = module.partition(".")[0]
    is_library = package == "neurosim" or package in sys.stdlib_module_names or "-packages" in file
    return (
        not is_library and not file.startswith(("<attrs", "<frozen")) and not file.endswith("pyx")
    )
