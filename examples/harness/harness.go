// A harness that drives the gleaner on its PATH: go run harness.go TREE
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
)

// Failure is gleaner's own account of a call that failed. Decide by its Kind.
type Failure struct{ Kind, Message, Hint string }

func (f *Failure) Error() string { return f.Kind + ": " + f.Message }

// gleaner runs one command, and reads its JSON into result.
func gleaner(result any, words ...string) error {
	command := exec.Command("gleaner", append([]string{"--json"}, words...)...)
	command.Stderr = os.Stderr
	stdout, err := command.Output()
	var answer struct{ Error *Failure }
	if json.Unmarshal(stdout, &answer) == nil && answer.Error != nil {
		return answer.Error
	}
	// A call that failed in part still prints its result.
	return cmp.Or(err, json.Unmarshal(stdout, result))
}

func collect(tree string) error {
	var receipt struct {
		Items []struct{ Path, Outcome, Reason string }
	}
	// Without --older-than, a tree's outputs wait for three days.
	err := gleaner(&receipt, "apply", "--yes", "--older-than=0", "--only=output", "--", tree)
	for _, item := range receipt.Items {
		name := strings.TrimPrefix(item.Path, tree+"/")
		fmt.Printf("%s: %s (%s)\n", name, cmp.Or(item.Outcome, "kept"), item.Reason)
	}
	return err
}

func run(tree string) error {
	var session struct{ ID string }
	pid := fmt.Sprint("--pid=", os.Getpid())
	end := func() error { return gleaner(&session, "session", "end", session.ID) }

	// While the session runs, nothing in its tree can go.
	if err := gleaner(&session, "session", "start", pid, "--tree="+tree, "--check=npm test"); err != nil {
		return err
	}
	agent := exec.Command("npm", "ci") // Your agent works here.
	agent.Dir = tree
	if err := errors.Join(agent.Run(), collect(tree), end()); err != nil {
		return err
	}

	// It has ended, so what a rebuild brings back can go.
	if err := collect(tree); err != nil {
		return err
	}

	// Resuming rebuilds that, and fails unless the check passes.
	var restoration struct {
		Outputs []struct{ Path, Outcome string }
		Check   struct{ Command string }
	}
	if err := gleaner(&restoration, "session", "resume", pid, session.ID); err != nil {
		return err
	}
	for _, output := range restoration.Outputs {
		fmt.Printf("%s: %s\n", strings.TrimPrefix(output.Path, tree+"/"), output.Outcome)
	}
	fmt.Printf("%s: passed\n", restoration.Check.Command)
	return end()
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: harness TREE")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
