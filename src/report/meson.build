sources += files(
  'columns.c',
  'flame_html.c',
  'info.c',
  'top.c',
  'waits.c',
)
