sources += files(
  'x86_64_code.c',
  'x86_64_registers.c',
)
