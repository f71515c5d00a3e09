sources += files(
  'interval.c',
  'ranking.c',
  'summary.c',
)
