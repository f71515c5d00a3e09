# A file that is named for a CPU is for that one alone. So are the readers of the JVM and of V8.
foreign = cpu == 'x86_64' ? '.*/aarch64[^/]*' : '.*/x86_64[^/]*\\|./runtime/\\(hotspot\\|v8\\)/.*'
found = run_command('find', '.', '-name', '*.c', '!', '-path', './cli/main.c', '!', '-regex', foreign, check: true)
sources = files(found.stdout().split())

web_page = custom_target(
  input: web_files,
  output: 'web_page.c',
  command: [python, files('../scripts/embed_web.py'), '@OUTPUT@', '@INPUT@'],
)

svg_script = custom_target(
  input: files('../web/svg/explore.js'),
  output: 'svg_script.c',
  command: [python, '-B', files('../scripts/embed_svg.py'), '@OUTPUT@', '@INPUT@'],
)

headers = include_directories('.')
core = static_library(
  'plateau',
  sources,
  web_page,
  svg_script,
  dependencies: libraries,
  include_directories: headers,
  implicit_include_directories: false,
)
core_dep = declare_dependency(link_with: core, include_directories: headers, dependencies: libraries)
