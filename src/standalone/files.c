// The shim cannot make a C function, so it asks for the address of one that it gives as an import.
#include "kestrel.h"

__attribute__((import_module("env"), import_name("read_file"))) int32_t
read_file(void* context, int32_t file, double offset, int32_t length, void* to);

__attribute__((export_name("file_reader"))) kestrel_reader file_reader(void) { return read_file; }
