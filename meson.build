project(
  'plateau',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
cpu = host_machine.cpu_family()
python = find_program('python3')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPL_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wvla', '-Wstrict-prototypes', '-Wmissing-prototypes'),
  # Rows of tables leave their last fields zero on purpose.
  '-Wno-missing-field-initializers',
  language: 'c',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# libdebuginfod, Capstone and ncursesw are loaded on first use, so only their headers are needed here.
cc.has_header('elfutils/debuginfod.h', required: true)
cc.has_header('curses.h', required: true)
libraries = [
  dependency('threads'),
  dependency('libxxhash'),
  dependency('zlib'),
  dependency('libdeflate'),
  dependency('libzstd'),
  dependency('liblzma'),
  dependency('libpcre2-8'),
  dependency('capstone').partial_dependency(compile_args: true, includes: true),
  dependency('libelf'),
  dependency('libdw'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  cc.find_library('dl', required: false),
  cc.find_library('m'),
]

# The page first, then its style, then its scripts in the order in which they need each other.
web_files = files(
  'web/index.html',
  'web/style.css',
  'web/dom.js',
  'web/data.js',
  'web/numbers.js',
  'web/names.js',
  'web/calls.js',
  'web/costs.js',
  'web/heap.js',
  'web/profile.js',
  'web/comparison.js',
  'web/boxes.js',
  'web/layout.js',
  'web/state.js',
  'web/theme.js',
  'web/tooltip.js',
  'web/surface.js',
  'web/graph.js',
  'web/graph_pane.js',
  'web/activity.js',
  'web/timeline.js',
  'web/table.js',
  'web/source.js',
  'web/findings.js',
  'web/search.js',
  'web/subject.js',
  'web/profile_subject.js',
  'web/comparison_subject.js',
  'web/profile_panes.js',
  'web/controls.js',
  'web/viewer.js',
  'web/keys.js',
  'web/main.js',
)

subdir('src')
# Tests start it thousands of times. Without these, much of that goes on relocating the sanitizers' tables.
is_sanitized = get_option('b_sanitize').contains('address') and cc.get_id() == 'gcc'
executable(
  'plateau',
  'src/cli/main.c',
  dependencies: core_dep,
  link_args: is_sanitized ? ['-no-pie', '-static-libasan', '-static-libubsan'] : [],
  install: true,
  build_by_default: not get_option('fuzz'),
)

subdir('preload')
# These run inside other people's programs, so they are built the same way whatever the options say: no sanitizer, no
# canary or lazy binding in a handler, and optimised, so that their wrappers end in jumps and leave no frames.
in_targets = {
  'dependencies': [dependency('threads'), cc.find_library('dl', required: false)],
  'include_directories': headers,
  'implicit_include_directories': false,
  'gnu_symbol_visibility': 'hidden',
  'override_options': ['b_sanitize=none', 'b_lto=false', 'b_coverage=false', 'optimization=2'],
  'build_by_default': not get_option('fuzz'),
  'install': true,
  'install_dir': 'lib/plateau',
}

shared_library(
  'plateau-preload',
  preload_sources,
  c_args: ['-fno-stack-protector', '-fcf-protection=none', '-ftls-model=initial-exec', '-U_FORTIFY_SOURCE'],
  link_args: ['-Wl,-z,now', '-Wl,-Bsymbolic-functions', preload_version_args],
  link_depends: preload_versions,
  kwargs: in_targets,
)

# Its malloc() is no builtin: the compiler would turn calls to one function into calls to another.
shared_library(
  'plateau-heap',
  heap_sources,
  c_args: ['-DPL_HEAP_LIBRARY', '-fno-builtin-malloc', '-fno-builtin-free', '-fno-stack-protector', '-fcf-protection=none', '-ftls-model=initial-exec', '-U_FORTIFY_SOURCE'],
  link_args: ['-Wl,-z,now', '-Wl,-Bsymbolic-functions'],
  kwargs: in_targets,
)

subdir('preload/calls')
# It is entered with arguments in vector registers, so the compiler may neither use those nor turn a loop into a call of
# libc's.
shared_library(
  'plateau-calls',
  calls_sources,
  c_args: ['-mgeneral-regs-only', '-fno-builtin', '-fno-stack-protector', '-ftls-model=initial-exec'],
  link_args: ['-Wl,-z,now'],
  kwargs: in_targets,
)

subdir('tests')
subdir('bench')
