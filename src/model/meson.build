sources += files(
  'amount.c',
  'builder.c',
  'call_tree.c',
  'profile.c',
  'validate.c',
)
