/* Telling the recorder what is mapped, ahead of the samples that need it. By the time that it looks for itself,
 * the process may have changed or be gone. */
#pragma once

/* A library may have been loaded or unloaded. */
void pl_mappings_check_libraries(void);

/* These are safe in a handler. */
void pl_mappings_changed(void);
/* Does nothing if the recorder is up to date. */
void pl_mappings_report(void);
/* It differs after each change. */
unsigned pl_mappings_version(void);
