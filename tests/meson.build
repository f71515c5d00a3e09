cmocka = dependency('cmocka', required: false)
if cmocka.found() and not get_option('fuzz')
  foreach source : run_command('find', 'unit', '-name', '*_test.c', check: true).stdout().split()
    name = source.split('/')[1].split('_test.c')[0]
    test(
      name,
      executable(
        'unit_' + name,
        source,
        dependencies: [core_dep, cmocka],
        implicit_include_directories: false,
      ),
    )
  endforeach
endif

if get_option('fuzz')
  foreach source : run_command('find', 'fuzz', '-name', '*.c', check: true).stdout().split()
    name = source.split('/')[1].split('.c')[0]
    executable(
      'fuzz_' + name,
      source,
      dependencies: core_dep,
      link_args: '-fsanitize=fuzzer',
      implicit_include_directories: false,
    )
  endforeach
endif

# Programs through which the command line's tests reach one module.
if not get_option('fuzz')
  foreach source : run_command('find', 'drivers', '-name', '*.c', check: true).stdout().split()
    name = source.split('/')[1].split('.c')[0]
    executable(name, source, dependencies: core_dep, implicit_include_directories: false)
  endforeach
endif

if cpu == 'aarch64' and not get_option('fuzz')
  executable('stepper', 'aarch64/stepper.c', dependencies: core_dep, implicit_include_directories: false)
endif
