/** @file
 * Marks what the shared libraries export. Everything else is hidden. */
#ifndef SLUICE_API
/** Exported. */
#define SLUICE_API __attribute__((visibility("default")))
#endif
