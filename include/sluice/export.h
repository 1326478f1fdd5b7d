/** @file
 * Marks what the shared libraries export. Everything else is hidden. */
#ifndef SLUICE_API
/** An exported C function, or a class with a virtual table. */
#define SLUICE_API __attribute__((visibility("default")))
#endif

#ifndef SLUICE_ABI
/** An exported C++ function. Programs that were built with sluice 0.1 ask for symbols of any version, so only
 * a new name keeps them from running with the wrong layouts. Tagging a class, or an inline namespace, would
 * break callers that declare the class themselves. */
#define SLUICE_ABI __attribute__((visibility("default"), abi_tag("v2")))
#endif
