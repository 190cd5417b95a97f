/* The threads behind pthreadpool. pthreadpool shares out a job's tasks and steals between the
 * shares; this part brings threads to the job. It is C because pthreadpool's own types are. */
#pragma once

#include <pthreadpool.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { kMaxThreads = 64 };

pthreadpool_t workers_pool(void);
int workers_count(void);
void workers_use(int count);
/* False if every place is taken. */
bool workers_serve(void);
void workers_stop(void);

#ifdef __cplusplus
}
#endif
