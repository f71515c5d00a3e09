executable('unwind_speed', 'unwind_speed.c', dependencies: core_dep, build_by_default: false)
executable('store_day', 'store_day.c', dependencies: core_dep, build_by_default: false)
