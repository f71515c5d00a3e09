sources = files(
  'base/alloc.c',
  'base/buffer.c',
  'base/error.c',
  'base/hash.c',
  'base/log.c',
  'base/pid_map.c',
  'base/string_pool.c',
  'base/table.c',
  'base/text.c',
  'base/vec.c',
  'codec/compress.c',
  'codec/input.c',
  'codec/json_writer.c',
  'codec/lines.c',
  'codec/output.c',
  'os/cgroup.c',
  'os/descriptors.c',
  'os/job.c',
  'os/launch.c',
  'os/maps.c',
  'os/proc.c',
  'os/ptrace.c',
  'os/remote.c',
  'os/scheduling.c',
  'binary/cfi.c',
  'binary/cfi_expression.c',
  'binary/debug_files.c',
  'binary/debug_info.c',
  'binary/debug_unpack.c',
  'binary/debuginfod.c',
  'binary/elf.c',
  'binary/extents.c',
  'binary/go_table.c',
  'binary/loaded_image.c',
  'binary/symtab.c',
  'symbol/demangle.c',
  'symbol/kallsyms.c',
  'symbol/module_symbols.c',
  'capture/attach.c',
  'capture/engine.c',
  'capture/let_go.c',
  'capture/roster.c',
  'capture/perf/crowd.c',
  'capture/perf/events.c',
  'capture/perf/handover.c',
  'capture/perf/perf_engine.c',
  'capture/perf/records.c',
  'capture/perf/ring.c',
  'format/folded_read.c',
  'format/folded_write.c',
  'format/format.c',
  'format/native/reader.c',
  'format/native/sections.c',
  'format/native/writer.c',
  'doctor/report.c',
  'doctor/rules.c',
  'doctor/settings.c',
  'doctor/subject.c',
  'doctor/trials.c',
  'cli/command.c',
  'cli/console.c',
  'cli/convert.c',
  'cli/doctor.c',
  'cli/files.c',
  'cli/flame.c',
  'cli/info.c',
  'cli/record.c',
  'cli/target.c',
  'cli/top.c',
  'cli/waits.c',
)
subdir('analysis')
subdir('arch')
subdir('capture/signal')
subdir('capture/trace')
subdir('capture/watch')
subdir('model')
subdir('record')
subdir('report')
subdir('unwind')

web_page = custom_target(
  input: web_files,
  output: 'web_page.c',
  command: [python, files('../scripts/embed_web.py'), '@OUTPUT@', '@INPUT@'],
)

headers = include_directories('.')
core = static_library(
  'plateau',
  sources,
  web_page,
  dependencies: libraries,
  include_directories: headers,
  implicit_include_directories: false,
)
core_dep = declare_dependency(link_with: core, include_directories: headers, dependencies: libraries)
