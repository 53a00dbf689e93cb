// The judge has Porcupine check the history in a directory's history.json, one object at a time.
// It prints each object's verdict as JSON, and leaves a picture there of each that is not linearizable.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/anishathalye/porcupine"
)

const patience = 5 * time.Minute

// A call is as history.ts records it. Without an output, it may take effect at any later time, or never.
type call struct {
	Client int
	Name   string
	Object string
	Input  input
	Output *output
	Start  int64
	End    int64
}

type history struct {
	End    int64
	Calls  []call
	Faults []struct {
		Name       string
		Start, End int64
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: judge DIRECTORY")
	}
	directory := os.Args[1]
	text, err := os.ReadFile(filepath.Join(directory, "history.json"))
	check(err)
	var recorded history
	check(json.Unmarshal(text, &recorded))

	byObject := map[string][]porcupine.Operation{}
	for _, c := range recorded.Calls {
		if c.Output == nil {
			c.End = recorded.End
		}
		operation := porcupine.Operation{
			ClientId: c.Client, Input: c.Input, Output: c.Output, Call: c.Start, Return: c.End, Metadata: c.Name,
		}
		byObject[c.Object] = append(byObject[c.Object], operation)
	}
	var faults []porcupine.Annotation
	for _, f := range recorded.Faults {
		faults = append(faults, porcupine.Annotation{Tag: "faults", Start: f.Start, End: f.End, Description: f.Name})
	}

	verdicts := map[string]porcupine.CheckResult{}
	for object, operations := range byObject {
		verdict, info := porcupine.CheckOperationsVerbose(model, operations, patience)
		verdicts[object] = verdict
		if verdict != porcupine.Ok {
			info.AddAnnotations(faults)
			check(porcupine.VisualizePath(model, info, filepath.Join(directory, object+".html")))
		}
	}
	check(json.NewEncoder(os.Stdout).Encode(verdicts))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
