sources += files(
  'batch.c',
  'kernel_names.c',
  'modules.c',
  'namer.c',
  'recording.c',
  'sampler.c',
  'space.c',
  'tracker.c',
  'wait_labels.c',
)
