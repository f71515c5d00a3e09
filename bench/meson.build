executable('unwind_speed', 'unwind_speed.c', dependencies: core_dep, build_by_default: false)
