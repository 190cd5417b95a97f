/* Kestrel: tensor operations for WebAssembly, behind a flat C ABI.
 *
 * Tensors   A tensor is an immutable, dense, row-major array, named by a handle. Every `out`
 *           parameter receives a new handle, which the caller gives back with kestrel_release.
 *           A handle may be released while tensors made from it are still in use.
 * Errors    Every call returns a status. After a failure the `out` parameters are untouched,
 *           every tensor is intact, and kestrel_last_error says what was wrong.
 * Deferral  An op checks its arguments and fixes its result's shape at once, but may put off the
 *           arithmetic until kestrel_read or kestrel_compute asks for it, so that neighbouring
 *           ops can be fused. Those calls can therefore run out of memory; try again after
 *           releasing other tensors.
 * Lists     A list is a pointer followed by its length. The pointer may be null if that is 0.
 * Threads   Call everything from one thread, except kestrel_threads_serve.
 */
#ifndef KESTREL_H_
#define KESTREL_H_

/* NOLINTBEGIN(modernize-*, performance-enum-size): this header is C. */
#include <stdbool.h>
#include <stdint.h>

#ifdef __EMSCRIPTEN__
#define KESTREL_API __attribute__((used, visibility("default")))
#else
#define KESTREL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status -------------------------------------------------------------------------------- */

typedef int32_t kestrel_status;
enum {
  KESTREL_OK = 0,
  KESTREL_INVALID_ARGUMENT = 1,
  KESTREL_OUT_OF_MEMORY = 2,
  KESTREL_LIMIT_EXCEEDED = 3,
};

/* The message of the latest failure, as "function: cause". The next failure overwrites it. */
KESTREL_API const char* kestrel_last_error(void);

/* ---- Tensors ------------------------------------------------------------------------------- */

enum {
  KESTREL_MAX_RANK = 16,
  KESTREL_MAX_TENSOR_BYTES = 2146435072, /* 2047 MiB */
  KESTREL_MAX_THREADS = 64,
};

/* A handle. 0 never names a tensor, and a released handle is refused. */
typedef int32_t kestrel_tensor;

typedef int32_t kestrel_dtype;
enum {
  KESTREL_FLOAT32 = 0,
  KESTREL_INT32 = 1,
  KESTREL_BOOL = 2,      /* one byte, 0 or 1 */
  KESTREL_COMPLEX64 = 3, /* two floats, the real part first */
};

typedef struct kestrel_tensor_info {
  kestrel_dtype dtype;
  int32_t rank;
  int32_t shape[KESTREL_MAX_RANK];
} kestrel_tensor_info;

/* Makes a tensor and points `*data` at its elements. Write them all before the tensor's first use,
 * and none afterwards. */
KESTREL_API kestrel_status kestrel_create(kestrel_dtype dtype, const int32_t* shape, int32_t rank,
                                          void** data, kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_release(kestrel_tensor x);

KESTREL_API kestrel_status kestrel_describe(kestrel_tensor x, kestrel_tensor_info* info);

/* Computes `x` and points `*data` at its elements, which last until `x` is released. */
KESTREL_API kestrel_status kestrel_read(kestrel_tensor x, const void** data);

/* Computes `x`. Calling this on the result of every op gives eager execution. */
KESTREL_API kestrel_status kestrel_compute(kestrel_tensor x);

/* Computes every tensor that has a handle. */
KESTREL_API kestrel_status kestrel_compute_all(void);

/* ---- Threads ------------------------------------------------------------------------------- */

/* Splits work over up to `count` threads: the caller and those inside kestrel_threads_serve.
 * Work never waits for a thread that has not turned up. */
KESTREL_API kestrel_status kestrel_threads_use(int32_t count);

/* Lends the calling thread, which sleeps when there is no work, until kestrel_threads_stop. */
KESTREL_API kestrel_status kestrel_threads_serve(void);

/* Goes back to one thread. Until the next kestrel_threads_use, kestrel_threads_serve returns. */
KESTREL_API kestrel_status kestrel_threads_stop(void);

/* ---- Layout -------------------------------------------------------------------------------- */

/* A tensor whose every element is `value`, converted to `dtype`. */
KESTREL_API kestrel_status kestrel_fill(kestrel_dtype dtype, const int32_t* shape, int32_t rank,
                                        double value, kestrel_tensor* out);

/* The same elements in another shape. Nothing is copied. */
KESTREL_API kestrel_status kestrel_reshape(kestrel_tensor x, const int32_t* shape, int32_t rank,
                                           kestrel_tensor* out);

/* Axis i of the result is axis `order[i]` of `x`. */
KESTREL_API kestrel_status kestrel_transpose(kestrel_tensor x, const int32_t* order, int32_t rank,
                                             kestrel_tensor* out);

/* Takes `size[i]` elements along axis i, from `begin[i]` on, `step[i]` apart. A negative step
 * walks backwards. Every element taken must lie inside `x`. */
KESTREL_API kestrel_status kestrel_slice(kestrel_tensor x, const int32_t* begin,
                                         int32_t begin_count, const int32_t* size,
                                         int32_t size_count, const int32_t* step,
                                         int32_t step_count, kestrel_tensor* out);

/* Repeats `x` `repeats[i]` times along axis i. */
KESTREL_API kestrel_status kestrel_tile(kestrel_tensor x, const int32_t* repeats, int32_t rank,
                                        kestrel_tensor* out);

/* Surrounds `x` with `value`. `pads` holds a count before and a count after for each axis. */
KESTREL_API kestrel_status kestrel_pad(kestrel_tensor x, const int32_t* pads, int32_t pad_count,
                                       double value, kestrel_tensor* out);

/* Joins tensors of one dtype whose shapes differ only along `axis`. */
KESTREL_API kestrel_status kestrel_concat(const kestrel_tensor* parts, int32_t part_count,
                                          int32_t axis, kestrel_tensor* out);

/* ---- Elementwise --------------------------------------------------------------------------- */

typedef int32_t kestrel_unary_op;
enum {
  KESTREL_UNARY_NEG = 0,
  KESTREL_UNARY_RELU = 1,
  KESTREL_UNARY_RELU6 = 2,
};

typedef int32_t kestrel_binary_op;
enum {
  KESTREL_BINARY_ADD = 0,
  KESTREL_BINARY_SUB = 1,
  KESTREL_BINARY_MUL = 2,
  KESTREL_BINARY_DIV = 3,
  KESTREL_BINARY_MINIMUM = 4, /* NaN if either side is */
  KESTREL_BINARY_MAXIMUM = 5, /* NaN if either side is */
  KESTREL_BINARY_PRELU = 6,   /* a < 0 ? a * b : a */
};

KESTREL_API kestrel_status kestrel_unary(kestrel_unary_op op, kestrel_tensor x,
                                         kestrel_tensor* out);

/* `a` and `b` have one dtype, and broadcast against each other as in NumPy. int32 wraps. */
KESTREL_API kestrel_status kestrel_binary(kestrel_binary_op op, kestrel_tensor a, kestrel_tensor b,
                                          kestrel_tensor* out);

/* ---- Matrix product ------------------------------------------------------------------------ */

/* Multiplies the matrices in the last two axes, both float32 or both int32. The axes before
 * them broadcast. */
KESTREL_API kestrel_status kestrel_matmul(kestrel_tensor a, kestrel_tensor b, bool transpose_a,
                                          bool transpose_b, kestrel_tensor* out);

/* ---- Windows: convolution, pooling and dilation -------------------------------------------- */

typedef int32_t kestrel_padding;
enum {
  KESTREL_PADDING_EXPLICIT = 0, /* pad_before and pad_after; all 0 is TensorFlow's "valid" */
  KESTREL_PADDING_SAME = 1,     /* ceil(input / stride) outputs, with any odd pad at the end */
};

/* How explicit padding rounds (input + pads - window) / stride + 1 to an output size. */
typedef int32_t kestrel_rounding;
enum {
  KESTREL_ROUNDING_FLOOR = 0,
  KESTREL_ROUNDING_NEAREST = 1,
  KESTREL_ROUNDING_CEIL = 2,
};

typedef int32_t kestrel_layout;
enum {
  KESTREL_CHANNELS_LAST = 0,  /* [batch, (depth,) height, width, channels] */
  KESTREL_CHANNELS_FIRST = 1, /* [batch, channels, (depth,) height, width] */
};

/* How a window moves. Each array lists height and width, or depth, height and width. */
typedef struct kestrel_window {
  int32_t size[3]; /* read by pooling only: the other ops take it from their filter */
  int32_t stride[3];
  int32_t dilation[3];
  int32_t pad_before[3];
  int32_t pad_after[3];
  kestrel_padding padding;
  kestrel_rounding rounding;
  kestrel_layout layout; /* of the input, the result and their gradients; never of a filter */
} kestrel_window;

/* float32. `filter` is [height, width, input channels, output channels]. */
KESTREL_API kestrel_status kestrel_conv2d(kestrel_tensor x, kestrel_tensor filter,
                                          const kestrel_window* window, kestrel_tensor* out);

/* float32. `filter` is [depth, height, width, input channels, output channels]. */
KESTREL_API kestrel_status kestrel_conv3d(kestrel_tensor x, kestrel_tensor filter,
                                          const kestrel_window* window, kestrel_tensor* out);

/* float32. `filter` is [height, width, channels, multiplier]. */
KESTREL_API kestrel_status kestrel_depthwise_conv2d(kestrel_tensor x, kestrel_tensor filter,
                                                    const kestrel_window* window,
                                                    kestrel_tensor* out);

/* float32 or int32: the maximum of x + filter over each window, channel by channel. `filter` is
 * [height, width, channels], with the dtype of `x`. Padding and NaN never win. */
KESTREL_API kestrel_status kestrel_dilation2d(kestrel_tensor x, kestrel_tensor filter,
                                              const kestrel_window* window, kestrel_tensor* out);

/* float32 or int32, of rank 4 or 5. Padding and NaN never win: a window that holds nothing else
 * gives -infinity, or the least int32. */
KESTREL_API kestrel_status kestrel_max_pool(kestrel_tensor x, const kestrel_window* window,
                                            kestrel_tensor* out);

/* float32 or int32, of rank 4 or 5. Padding is not counted, and an int32 mean is truncated. */
KESTREL_API kestrel_status kestrel_avg_pool(kestrel_tensor x, const kestrel_window* window,
                                            kestrel_tensor* out);

/* Where kestrel_max_pool finds each maximum of a rank-4 `x`: the first one's flat index into its
 * image, or into the whole batch. */
KESTREL_API kestrel_status kestrel_max_pool_argmax(kestrel_tensor x, const kestrel_window* window,
                                                   bool include_batch, kestrel_tensor* out);

/* ---- Gradients of the windowed ops --------------------------------------------------------- */

/* Each takes the forward op's window and `dy`, which has the shape of the forward op's result,
 * and gives the float32 gradient of the forward op's input or filter. */

/* Also known as transposed convolution. */
KESTREL_API kestrel_status kestrel_conv2d_backprop_input(kestrel_tensor dy, kestrel_tensor filter,
                                                         const int32_t* input_shape, int32_t rank,
                                                         const kestrel_window* window,
                                                         kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_conv3d_backprop_input(kestrel_tensor dy, kestrel_tensor filter,
                                                         const int32_t* input_shape, int32_t rank,
                                                         const kestrel_window* window,
                                                         kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_depthwise_conv2d_backprop_input(
    kestrel_tensor dy, kestrel_tensor filter, const int32_t* input_shape, int32_t rank,
    const kestrel_window* window, kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_conv2d_backprop_filter(kestrel_tensor x, kestrel_tensor dy,
                                                          const int32_t* filter_shape, int32_t rank,
                                                          const kestrel_window* window,
                                                          kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_conv3d_backprop_filter(kestrel_tensor x, kestrel_tensor dy,
                                                          const int32_t* filter_shape, int32_t rank,
                                                          const kestrel_window* window,
                                                          kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_depthwise_conv2d_backprop_filter(
    kestrel_tensor x, kestrel_tensor dy, const int32_t* filter_shape, int32_t rank,
    const kestrel_window* window, kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_dilation2d_backprop_input(kestrel_tensor x,
                                                             kestrel_tensor filter,
                                                             kestrel_tensor dy,
                                                             const kestrel_window* window,
                                                             kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_dilation2d_backprop_filter(kestrel_tensor x,
                                                              kestrel_tensor filter,
                                                              kestrel_tensor dy,
                                                              const kestrel_window* window,
                                                              kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_max_pool_backprop(kestrel_tensor x, kestrel_tensor dy,
                                                     const kestrel_window* window,
                                                     kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_avg_pool_backprop(kestrel_tensor dy, const int32_t* input_shape,
                                                     int32_t rank, const kestrel_window* window,
                                                     kestrel_tensor* out);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif /* KESTREL_H_ */
