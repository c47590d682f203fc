// The hot target of an interface call does all its work in an inlined helper.
package main

type task interface{ run(value uint64) uint64 }

type wrapper struct{ _ int }

type direct struct{ _ int }

func helper(value uint64) uint64 {
	for i := 0; i < 60; i++ {
		value = value*33 ^ value>>5
	}
	return value
}

func (*wrapper) run(value uint64) uint64 { return helper(value) }

func (*direct) run(value uint64) uint64 {
	for i := 0; i < 10; i++ {
		value = value*31 ^ value>>3
	}
	return value
}

var tasks = []task{&wrapper{}, &direct{}}

var result uint64

//go:noinline
func work(rounds int) (value uint64) {
	for i := 0; i < rounds; i++ {
		value = tasks[i%len(tasks)].run(value + 1)
	}
	return value
}

func main() { result = work(4000) }
