package envfile

// A set of ASCII characters is two masks, with a bit for each of 0 to 63 and of 64 to 127. Testing a
// bit is the inner loop of parsing.
const (
	digits    = (1<<10 - 1) << '0'
	letters   = (1<<26-1)<<('A'-64) | (1<<26-1)<<('a'-64)
	wordHigh  = letters | 1<<('_'-64)
	plainLow  = digits | 1<<'+' | 1<<',' | 1<<'-' | 1<<'.' | 1<<'/' | 1<<':' | 1<<'='
	plainHigh = wordHigh | 1<<('@'-64)
)

func inSet(c byte, low, high uint64) bool {
	if c >= 64 {
		low = high
	}
	return c < 128 && low>>(c&63)&1 != 0
}

// span returns the length of the run of a set's characters that s starts with.
func span(s string, low, high uint64) int {
	n := 0
	for n < len(s) && inSet(s[n], low, high) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return inSet(c, digits, 0) }
func isWord(c byte) bool  { return inSet(c, digits, wordHigh) }
func isBlank(c byte) bool { return c == ' ' || c == '\t' }
