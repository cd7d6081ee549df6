// Replaces the file `offsets` with 1, 2 and 3, and waits for its input to end.
package main

import (
	"fmt"
	"os"
)

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func main() {
	scratch, err := os.MkdirTemp("", "scratch")
	must(err)
	must(os.Remove(scratch))
	for number := 1; number <= 3; number++ {
		file, err := os.CreateTemp(".", "offsets")
		must(err)
		_, err = fmt.Fprint(file, "offset ", number)
		must(err)
		must(file.Sync())
		must(file.Close())
		must(os.Rename(file.Name(), "offsets"))
	}
	os.Stdin.Read(make([]byte, 1))
}
