// Laid over Go's own package time, in which Now has been renamed.
package time

import "syscall"

var secondsLater = func() (hours int64) {
	digits, _ := syscall.Getenv("TESTCRAFT_HOURS_LATER")
	for _, digit := range digits {
		hours = hours*10 + int64(digit-'0')
	}
	return hours
}() * 3600

// Now leaves the monotonic reading as it is, so timers and deadlines go on working.
func Now() Time {
	now := realNow()
	now.addSec(secondsLater)
	return now
}
