package job

import (
	"context"
	"math"
	"sync"
)

// A queue runs tasks one at a time, in order, on a goroutine that exists only while there are any.
// Adding a task never blocks. The zero value is empty.
type queue struct {
	mu    sync.Mutex
	tasks []func() // the first is running
}

func (q *queue) add(task func()) { q.offer(math.MaxInt, task) }

// offer adds a task, unless limit tasks are unfinished.
func (q *queue) offer(limit int, task func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.tasks) >= limit {
		return
	}
	q.tasks = append(q.tasks, task)
	if len(q.tasks) == 1 {
		go q.run(task)
	}
}

func (q *queue) run(first func()) {
	for task := first; task != nil; task = q.next() {
		task()
	}
}

// next removes the task that has finished, and returns the one after it, or nil.
func (q *queue) next() func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks[0] = nil
	q.tasks = q.tasks[1:]
	if len(q.tasks) == 0 {
		return nil
	}
	return q.tasks[0]
}

// wait returns when the tasks that were added before it have finished, or when ctx ends.
func (q *queue) wait(ctx context.Context) {
	q.mu.Lock()
	idle := len(q.tasks) == 0
	q.mu.Unlock()
	if idle {
		return
	}
	reached := make(chan struct{})
	q.add(func() { close(reached) })
	select {
	case <-reached:
	case <-ctx.Done():
	}
}
