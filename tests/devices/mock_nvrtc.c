// A stand-in for NVRTC whose PTX is the path that it was loaded from. Like the real one, it fails
// unless the system's loader can give it BUILTINS by name.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

static const char* Path() {
  Dl_info self;
  dladdr(Path, &self);
  return self.dli_fname;
}

int nvrtcVersion(int* major, int* minor) {
  *major = 99;
  *minor = 1;
  return 0;
}

int nvrtcCreateProgram() { return 0; }
int nvrtcDestroyProgram() { return 0; }
int nvrtcCompileProgram() { return dlopen(BUILTINS, RTLD_NOW) == NULL; }
int nvrtcGetProgramLogSize() { return 0; }
int nvrtcGetProgramLog() { return 0; }

int nvrtcGetPTXSize(void* program, size_t* size) {
  *size = strlen(Path()) + 1;
  return 0;
}

int nvrtcGetPTX(void* program, char* ptx) {
  strcpy(ptx, Path());
  return 0;
}
