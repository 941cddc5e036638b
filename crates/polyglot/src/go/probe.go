// Package testcraftprobe is linked into a rewritten package in a scratch copy. It says which branches run, switches
// mutants on, and runs the engine's cases. It keeps to what old versions of Go can compile.
package testcraftprobe

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	fuelOfACase  = 20000
	fuelOfATrial = 5000000
	mostMemory   = 1 << 30
	deepest      = 8
)

// Mutant is the number of the mutant that is switched on, or 0.
var Mutant, _ = strconv.Atoi(os.Getenv("PLANTED_MUTANT"))

// ErrOther is what a mutant returns in place of no error.
var ErrOther = errors.New("other")

// Named is a constant or an error that a test writes by its name.
type Named struct {
	Name  string
	Value interface{}
}

type endless struct{}

type unspellable struct{}

type effect struct {
	Param int    `json:"param"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

type outcome struct {
	Case    int      `json:"case"`
	Ending  string   `json:"ending"`
	Args    []string `json:"args,omitempty"`
	Results []string `json:"results,omitempty"`
	Message string   `json:"message"`
	Error   string   `json:"error"`
	Effects []effect `json:"effects,omitempty"`
	Hits    []int    `json:"hits,omitempty"`
	Kills []int    `json:"kills,omitempty"`
	Objects bool     `json:"objects"`
}

var (
	fuel      int64 = fuelOfATrial
	exploring bool
	hits      map[int]bool
	announced sync.Map
	named     []Named
	home      string
	errorType = reflect.TypeOf((*error)(nil)).Elem()
)

func init() {
	debug.SetMaxStack(128 << 20)
	go func() {
		var memory runtime.MemStats
		for range time.Tick(50 * time.Millisecond) {
			if runtime.ReadMemStats(&memory); memory.HeapAlloc > mostMemory {
				panic("testcraft: this takes too much memory")
			}
		}
	}()
}

// Hit is called as a branch starts. A negative probe only burns fuel.
func Hit(probe int) {
	if (exploring || probe < 0) && atomic.AddInt64(&fuel, -1) < 0 {
		panic(endless{})
	}
	if probe < 0 || Mutant != 0 {
		return
	}
	if exploring {
		hits[probe] = true
	} else if _, known := announced.Load(probe); !known {
		announced.Store(probe, true)
		fmt.Fprintf(os.Stderr, "\n@@testcraft hit %d\n", probe)
	}
}

// Explore runs the cases on standard input, each also under the mutants that it reaches.
func Explore(entries []interface{}, values []Named, here interface{}) {
	var round struct {
		Mutants [][2]int
		Cases  [][2]interface{}
	}
	if err := json.NewDecoder(os.Stdin).Decode(&round); err != nil {
		panic(err)
	}
	exploring, named, home = true, values, reflect.TypeOf(here).PkgPath()
	hangs := map[int]int{}
	for number, given := range round.Cases {
		entry, args := reflect.ValueOf(entries[int(given[0].(float64))]), given[1].([]interface{})
		Mutant, hits = 0, map[int]bool{}
		first := call(entry, args)
		// Twice more, since the order of a map is random.
		if !reflect.DeepEqual(first, call(entry, args)) || !reflect.DeepEqual(first, call(entry, args)) {
			first.Ending = "unusable"
		}
		found := first
		for _, mutant := range round.Mutants {
			if Mutant = mutant[0]; hits[mutant[1]] && first.Ending != "unusable" && first.Ending != "crashes" && hangs[Mutant] < 5 {
				if other := call(entry, args); fuel < 0 {
					hangs[Mutant]++
				} else if !reflect.DeepEqual(first, other) && (first.Ending != "throws" || first.Message != other.Message) {
					found.Kills = append(found.Kills, Mutant)
					// A panic that escapes a test is no assertion's doing.
					found.Objects = found.Objects || first.Ending == "throws" || other.Ending != "crashes" && other.Ending != "throws"
				}
			}
		}
		for probe := range hits {
			found.Hits = append(found.Hits, probe)
		}
		sort.Ints(found.Hits)
		found.Case = number
		line, _ := json.Marshal(found)
		fmt.Fprintf(os.Stderr, "@@testcraft case %s\n", line)
	}
}

func call(entry reflect.Value, given []interface{}) (result outcome) {
	isCalled := false
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case endless, unspellable:
			result.Ending = "unusable"
		case runtime.Error:
			result.Ending, result.Message = "crashes", strings.TrimPrefix(problem.Error(), "runtime error: ")
		default:
			result.Ending, result.Message = "throws", fmt.Sprint(problem)
		}
		if !isCalled || fuel < 0 || strings.Contains(result.Message, "0xc0") {
			result.Ending = "unusable"
		}
	}()
	args := make([]reflect.Value, len(given))
	for at := range args {
		args[at] = build(entry.Type().In(at), given[at])
		result.Args = append(result.Args, spell(args[at], false, 0))
	}
	fuel, isCalled, result.Ending = fuelOfACase, true, "returns"
	results := entry.Call(args)
	if last := len(results) - 1; last >= 0 && results[last].Type() == errorType {
		if err, _ := results[last].Interface().(error); err != nil {
			result.Ending, result.Message, last = "fails", err.Error(), 0
			for _, known := range named {
				if sentinel, isError := known.Value.(error); isError && errors.Is(err, sentinel) {
					result.Error = known.Name
				}
			}
		}
		results = results[:last]
	}
	for _, value := range results {
		result.Results = append(result.Results, spell(value, false, 0))
	}
	for at, arg := range args {
		if calls := callsOf(arg); calls.IsValid() {
			result.Effects = append(result.Effects, effect{at, ".calls", spell(calls, false, 0)})
		} else if after := spell(arg, false, 0); after != result.Args[at] {
			result.Effects = append(result.Effects, effect{at, "", after})
		}
	}
	return result
}

// callsOf gives what a fake has recorded, and nothing for any other argument.
func callsOf(arg reflect.Value) reflect.Value {
	if arg.Kind() == reflect.Ptr && !arg.IsNil() && arg.Elem().Kind() == reflect.Struct {
		name := arg.Elem().Type().Name()
		if strings.HasPrefix(name, "fake") || strings.HasPrefix(name, "stub") || strings.HasPrefix(name, "spy") {
			return field(arg.Elem(), "calls")
		}
	}
	return reflect.Value{}
}

// field gives access to one that is not exported too.
func field(record reflect.Value, name string) reflect.Value {
	found := record.FieldByName(name)
	if !found.IsValid() {
		return found
	}
	return reflect.NewAt(found.Type(), unsafe.Pointer(found.UnsafeAddr())).Elem()
}

func build(kind reflect.Type, given interface{}) reflect.Value {
	value := reflect.New(kind).Elem()
	if given != nil && kind.Kind() == reflect.Ptr {
		value.Set(build(kind.Elem(), given).Addr())
		return value
	}
	switch decoded := given.(type) {
	case bool:
		value.Set(reflect.ValueOf(decoded).Convert(kind))
	case float64:
		if kind.Kind() == reflect.Interface {
			value.Set(reflect.ValueOf(int(decoded)))
		} else {
			value.Set(reflect.ValueOf(decoded).Convert(kind))
		}
	case string:
		if kind == errorType {
			value.Set(reflect.ValueOf(errors.New(decoded)))
		} else {
			value.Set(reflect.ValueOf(decoded).Convert(kind))
		}
	case []interface{}:
		if kind.Kind() == reflect.Slice && len(decoded) > 0 {
			value.Set(reflect.MakeSlice(kind, len(decoded), len(decoded)))
		}
		for at, item := range decoded {
			value.Index(at).Set(build(kind.Elem(), item))
		}
	case map[string]interface{}:
		for _, constant := range named {
			if constant.Name == decoded["$spelled"] {
				value.Set(reflect.ValueOf(constant.Value))
			}
		}
		if kind.Kind() == reflect.Map {
			value.Set(reflect.MakeMap(kind))
		}
		pairs, _ := decoded["$fields"].([]interface{})
		for _, pair := range pairs {
			name, item := pair.([]interface{})[0], pair.([]interface{})[1]
			if kind.Kind() == reflect.Struct {
				target := field(value, name.(string))
				target.Set(build(target.Type(), item))
				continue
			}
			if kind.Key().Kind() != reflect.String {
				name, _ = strconv.ParseFloat(name.(string), 64)
			}
			value.SetMapIndex(build(kind.Key(), name), build(kind.Elem(), item))
		}
	}
	return value
}

// spell writes a value as a literal. Within a slice or a map, a struct's type is implied.
func spell(value reflect.Value, isImplied bool, depth int) string {
	if depth > deepest {
		panic(unspellable{})
	}
	for _, known := range named {
		if kind := reflect.TypeOf(known.Value); (kind == value.Type() || value.Type() == errorType) && kind.Comparable() && known.Value == value.Interface() {
			return known.Name
		}
	}
	switch value.Kind() {
	case reflect.Ptr, reflect.Slice, reflect.Map, reflect.Interface:
		if value.IsNil() {
			return "nil"
		}
	}
	var parts []string
	switch value.Kind() {
	case reflect.Bool:
		return strconv.FormatBool(value.Bool())
	case reflect.String:
		if text := value.String(); strings.Contains(text, `"`) && strconv.CanBackquote(text) {
			return "`" + text + "`"
		}
		return strconv.Quote(value.String())
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return strconv.FormatInt(value.Int(), 10)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return strconv.FormatUint(value.Uint(), 10)
	case reflect.Float32, reflect.Float64:
		if number := value.Float(); math.IsNaN(number) || math.Abs(number) > 1e15 {
			panic(unspellable{})
		}
		return strconv.FormatFloat(value.Float()+0, 'f', -1, value.Type().Bits())
	case reflect.Interface:
		return spellHeld(value, depth)
	case reflect.Ptr:
		if value.Elem().Kind() != reflect.Struct {
			panic(unspellable{})
		} else if isImplied {
			return spell(value.Elem(), true, depth+1)
		}
		return "&" + spell(value.Elem(), false, depth+1)
	case reflect.Slice, reflect.Array:
		if value.Type() == reflect.TypeOf([]byte{}) {
			return "[]byte(" + strconv.Quote(string(value.Bytes())) + ")"
		}
		for at := 0; at < value.Len() && at < 200; at++ {
			parts = append(parts, spell(value.Index(at), true, depth+1))
		}
	case reflect.Map:
		for _, key := range value.MapKeys() {
			parts = append(parts, spell(key, true, depth+1)+": "+spell(value.MapIndex(key), true, depth+1))
		}
		sort.Strings(parts)
	case reflect.Struct:
		copied := reflect.New(value.Type()).Elem()
		copied.Set(value)
		for at := 0; at < copied.NumField(); at++ {
			if name := copied.Type().Field(at).Name; !copied.Field(at).IsZero() {
				parts = append(parts, name+": "+spell(field(copied, name), false, depth+1))
			}
		}
	default:
		panic(unspellable{})
	}
	if isImplied {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return typeName(value.Type()) + "{" + strings.Join(parts, ", ") + "}"
}

// spellHeld writes what an interface holds, with its type where a bare literal would have another.
func spellHeld(value reflect.Value, depth int) string {
	if value.Type() == errorType {
		if reflect.TypeOf(value.Interface()) != reflect.TypeOf(ErrOther) {
			panic(unspellable{})
		}
		return "errors.New(" + strconv.Quote(value.Interface().(error).Error()) + ")"
	}
	literal, name := spell(value.Elem(), false, depth+1), typeName(value.Elem().Type())
	if name == "int" || name == "string" || name == "bool" || strings.HasSuffix(literal, "}") {
		return literal
	}
	return name + "(" + literal + ")"
}

func typeName(kind reflect.Type) string {
	switch {
	case kind.Name() != "" && (kind.PkgPath() == home || kind.PkgPath() == ""):
		return kind.Name()
	case kind.Name() != "":
	case kind.Kind() == reflect.Slice:
		return "[]" + typeName(kind.Elem())
	case kind.Kind() == reflect.Array:
		return fmt.Sprintf("[%d]%s", kind.Len(), typeName(kind.Elem()))
	case kind.Kind() == reflect.Map:
		return "map[" + typeName(kind.Key()) + "]" + typeName(kind.Elem())
	case kind.Kind() == reflect.Ptr:
		return "*" + typeName(kind.Elem())
	case kind.String() == "interface {}" || kind.String() == "struct {}":
		return strings.Replace(kind.String(), " ", "", 1)
	}
	panic(unspellable{})
}
