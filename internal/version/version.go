// Package version holds the version of the program, which the image's tag and the chart share.
package version

// Version is the version of this source tree.
const Version = "0.5.0"
