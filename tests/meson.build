cmocka = dependency('cmocka', required: false)
if cmocka.found() and not get_option('fuzz')
  foreach name : ['base', 'doctor', 'native', 'symbol', 'unwind']
    test(
      name,
      executable(
        'unit_' + name,
        'unit' / name + '_test.c',
        dependencies: [core_dep, cmocka],
        implicit_include_directories: false,
      ),
    )
  endforeach
endif

if get_option('fuzz')
  foreach name : ['demangle', 'elf', 'native_sections', 'perf_record', 'proc_text', 'profile', 'shared_area', 'unwind']
    executable(
      'fuzz_' + name,
      'fuzz' / name + '.c',
      dependencies: core_dep,
      link_args: '-fsanitize=fuzzer',
      implicit_include_directories: false,
    )
  endforeach
endif
