sources += files(
  'idle.c',
  'interval.c',
  'ranking.c',
  'summary.c',
  'waits.c',
)
