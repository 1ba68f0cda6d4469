import os
import signal
import tempfile

# No test downloads a model or finds one that was downloaded, unless it says so.
_EMPTY_CACHE = tempfile.TemporaryDirectory()
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": _EMPTY_CACHE.name}

# A shell's background job ignores SIGINT and hands that on, which would make the runs that tests interrupt deaf.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
