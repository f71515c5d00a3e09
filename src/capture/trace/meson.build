sources += files(
  'ptrace_engine.c',
  'restart.c',
  'stops.c',
  'syscalls.c',
  'tracee.c',
  'tracer.c',
)
