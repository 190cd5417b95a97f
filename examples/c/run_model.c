/* Loads an ONNX or TFLite file, runs it on inputs of ones, and prints the start of each output. */
#include <kestrel.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostShown = 8 };

typedef struct model_files {
  const char* path;
  /* The names of its external data, which are known once the model is open. */
  const char* const* names;
  FILE* stream;
  int32_t open_file;
} model_files;

static void check(kestrel_status status) {
  if (status == KESTREL_OK) return;
  fprintf(stderr, "%s\n", kestrel_last_error());
  exit(EXIT_FAILURE);
}

/* File 0 is the model. The others are in its folder. */
static bool open_file(model_files* files, int32_t file) {
  if (files->stream != NULL && files->open_file == file) return true;
  if (files->stream != NULL) fclose(files->stream);
  const char* slash = strrchr(files->path, '/');
  const size_t folder = slash == NULL ? 0 : (size_t)(slash + 1 - files->path);
  char path[FILENAME_MAX];
  snprintf(path, sizeof path, "%.*s%s", (int)folder, files->path,
           file == 0 ? files->path + folder : files->names[file - 1]);
  files->open_file = file;
  files->stream = fopen(path, "rb");
  if (files->stream == NULL) perror(path);
  return files->stream != NULL;
}

static int32_t read_piece(void* context, int32_t file, double offset, int32_t length, void* to) {
  model_files* files = context;
  if (!open_file(files, file) || fseeko(files->stream, (off_t)offset, SEEK_SET) != 0) return -1;
  const size_t count = fread(to, 1, length, files->stream);
  return ferror(files->stream) ? -1 : (int32_t)count;
}

static kestrel_model load(const char* path, kestrel_model_info* info) {
  model_files files = {.path = path};
  if (!open_file(&files, 0) || fseeko(files.stream, 0, SEEK_END) != 0) exit(EXIT_FAILURE);
  const double size = (double)ftello(files.stream);
  const kestrel_format format =
      strstr(path, ".tflite") != NULL ? KESTREL_FORMAT_TFLITE : KESTREL_FORMAT_ONNX;

  kestrel_model model;
  check(kestrel_model_open(format, read_piece, &files, size, &model));
  check(kestrel_model_describe(model, info));
  files.names = info->files;
  bool done;
  check(kestrel_model_load(model, INFINITY, &done));
  fclose(files.stream);
  return model;
}

/* A free size is 1 here. */
static kestrel_tensor ones_for(const kestrel_port* port) {
  int32_t shape[KESTREL_MAX_RANK] = {0};
  const int32_t rank = port->rank < 0 ? 1 : port->rank;
  for (int axis = 0; axis < rank; axis++) {
    shape[axis] = port->rank < 0 || port->shape[axis] < 0 ? 1 : port->shape[axis];
  }
  kestrel_tensor ones;
  check(kestrel_fill(port->dtype, shape, rank, 1, &ones));
  return ones;
}

static void print(const char* name, kestrel_tensor tensor) {
  kestrel_tensor_info info;
  kestrel_tensor doubles;
  const void* data;
  check(kestrel_describe(tensor, &info));
  check(kestrel_cast(tensor, KESTREL_FLOAT64, &doubles));
  check(kestrel_read(doubles, &data));

  int count = 1;
  printf("%s [", name);
  for (int axis = 0; axis < info.rank; axis++) {
    printf(axis == 0 ? "%d" : ",%d", info.shape[axis]);
    count *= info.shape[axis];
  }
  printf("]:");
  for (int i = 0; i < count && i < kMostShown; i++) printf(" %g", ((const double*)data)[i]);
  puts(count > kMostShown ? " ..." : "");
  check(kestrel_release(doubles));
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "Name one .onnx or .tflite file.\n");
    return EXIT_FAILURE;
  }
  kestrel_model_info info;
  const kestrel_model model = load(argv[1], &info);
  const kestrel_signature* graph = &info.signatures[0];

  kestrel_tensor* inputs = calloc(graph->input_count, sizeof *inputs);
  kestrel_tensor* outputs = calloc(graph->output_count, sizeof *outputs);
  int32_t* wanted = calloc(graph->output_count, sizeof *wanted);
  int32_t given = 0;
  for (; given < graph->input_count && !graph->inputs[given].has_default; given++) {
    inputs[given] = ones_for(&graph->inputs[given]);
  }
  for (int i = 0; i < graph->output_count; i++) wanted[i] = i;

  check(kestrel_model_run(model, 0, inputs, given, wanted, graph->output_count, outputs));
  for (int i = 0; i < graph->output_count; i++) print(graph->outputs[i].name, outputs[i]);

  for (int i = 0; i < graph->output_count; i++) check(kestrel_release(outputs[i]));
  for (int i = 0; i < given; i++) check(kestrel_release(inputs[i]));
  check(kestrel_model_release(model));
  free(wanted);
  free(outputs);
  free(inputs);
  return EXIT_SUCCESS;
}
