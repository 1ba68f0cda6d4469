import signal

# A shell's background job ignores SIGINT and hands that on, which would make the runs that tests interrupt deaf.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
