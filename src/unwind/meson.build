sources += files(
  'code_map.c',
  'rules.c',
  'step_described.c',
  'step_go.c',
  'step_unanchored.c',
  'step_undescribed.c',
  'unwind.c',
  'walk.c',
)
