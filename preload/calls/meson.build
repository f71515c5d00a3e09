calls_sources = files('area.c', 'cache.c', 'lanes.c', 'places.c', 'start.c', host_machine.cpu_family() + '.S')
