sources += files(
  'holders.c',
  'parked.c',
  'reason.c',
  'rounds.c',
  'waits.c',
  'watch.c',
)
