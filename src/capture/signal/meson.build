sources += files(
  'area.c',
  'door.c',
  'family.c',
  'ledger.c',
  'library.c',
  'member.c',
  'note.c',
  'program.c',
  'signal_engine.c',
)
