/* Finds the vertical edge in a small image with a Sobel filter, through the C ABI alone. */
#include <kestrel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(kestrel_status status) {
  if (status == KESTREL_OK) return;
  fprintf(stderr, "%s\n", kestrel_last_error());
  exit(EXIT_FAILURE);
}

static kestrel_tensor upload(const int32_t shape[4], const void* values, size_t bytes) {
  void* data;
  kestrel_tensor tensor;
  check(kestrel_create(KESTREL_FLOAT32, shape, 4, &data, &tensor));
  memcpy(data, values, bytes);
  return tensor;
}

int main(void) {
  const float pixels[3][6] = {{0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}};
  const float sobel[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
  const kestrel_tensor image = upload((int32_t[]){1, 3, 6, 1}, pixels, sizeof pixels);
  const kestrel_tensor filter = upload((int32_t[]){3, 3, 1, 1}, sobel, sizeof sobel);

  kestrel_window window = {.stride = {1, 1}, .dilation = {1, 1}};
  kestrel_tensor edges;
  check(kestrel_conv2d(image, filter, &window, &edges));

  kestrel_tensor_info info;
  const void* data;
  check(kestrel_describe(edges, &info));
  check(kestrel_read(edges, &data));
  printf("edges:");
  for (int x = 0; x < info.shape[2]; x++) printf(" %g", ((const float*)data)[x]);
  printf("\n");

  /* A bad argument is a status and a message, and every tensor stays as it was. */
  window.stride[0] = 0;
  if (kestrel_conv2d(image, filter, &window, &edges) != KESTREL_OK) {
    printf("refused: %s\n", kestrel_last_error());
  }

  check(kestrel_release(edges));
  check(kestrel_release(filter));
  check(kestrel_release(image));
  return EXIT_SUCCESS;
}
