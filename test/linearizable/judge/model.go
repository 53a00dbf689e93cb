package main

import (
	"fmt"

	"github.com/anishathalye/porcupine"
)

type input struct {
	Op    string
	Value string
	// The version that a cas or a multi expects, or the token that a release gives up.
	Number int64
}

type output struct {
	Error  string
	Value  string
	Number int64
}

// One state serves every object:
//
//	register, pair   the data and the version (the pair's two nodes change together, so they act as one register)
//	sequence         the newest child's name and the count of children
//	lock             whether it is held, and the latest token
type state struct {
	value  string
	number int64
}

func step(now state, in input, out *output) (bool, state) {
	gives := func(expected output) bool { return out == nil || *out == expected }
	written := state{in.Value, now.number + 1}
	switch in.Op {
	case "read", "list":
		return gives(output{Value: now.value, Number: now.number}), now
	case "write":
		return gives(output{Number: written.number}), written
	case "cas", "multi":
		if in.Number != now.number {
			return gives(output{Error: "BadVersion"}), now
		}
		return gives(output{Number: written.number}), written
	case "create":
		return gives(output{Number: now.number}), written
	case "acquire":
		return now.value == "" && out.Error == "" && out.Number > now.number, state{"held", out.Number}
	case "release":
		return now == state{"held", in.Number}, state{"", now.number}
	}
	panic("unknown op " + in.Op)
}

func describe(in input, out *output) string {
	asked := fmt.Sprintf("%s(%s)", in.Op, in.Value)
	switch {
	case in.Op == "release":
		return fmt.Sprintf("release(%d)", in.Number)
	case in.Op == "cas" || in.Op == "multi":
		asked = fmt.Sprintf("%s(%s if %d)", in.Op, in.Value, in.Number)
	}
	switch {
	case out == nil:
		return asked + " -> ?"
	case out.Error != "":
		return asked + " -> " + out.Error
	}
	return fmt.Sprintf("%s -> %s #%d", asked, out.Value, out.Number)
}

var model = porcupine.Model{
	Init: func() interface{} { return state{} },
	Step: func(now, in, out interface{}) (bool, interface{}) {
		return step(now.(state), in.(input), out.(*output))
	},
	DescribeOperation: func(in, out interface{}) string { return describe(in.(input), out.(*output)) },
	DescribeState: func(now interface{}) string {
		return fmt.Sprintf("%s #%d", now.(state).value, now.(state).number)
	},
}
