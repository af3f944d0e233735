package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/plugin"
)

// A choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	options []T
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return "string" }

func (c choice[T]) Set(word string) error {
	if !slices.Contains(c.options, T(word)) {
		return fmt.Errorf("choose from %s", strings.Join(words(c.options), ", "))
	}
	*c.value = T(word)
	return nil
}

// choiceFlag adds a flag whose default is *value, with its options in the help and the completions.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, name, shorthand, usage string, options ...T) {
	cmd.Flags().VarP(choice[T]{value, options}, name, shorthand, usage+": "+strings.Join(words(options), ", "))
	complete(cmd, name, words(options))
}

func complete(cmd *cobra.Command, flag string, options []string) {
	completions := cobra.FixedCompletions(options, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, completions))
}

func words[T ~string](options []T) []string {
	list := make([]string, len(options))
	for i, option := range options {
		list[i] = string(option)
	}
	return list
}

// policyFlags adds the settings that decide what a pod may ask for.
func policyFlags(cmd *cobra.Command, config *plugin.Config) {
	types := source.VolumeTypes()
	cmd.Flags().StringSliceVar(&config.DenyEnv, "deny-env", config.DenyEnv, "`globs` of the names that no file may set; replaces the default list")
	cmd.Flags().StringSliceVar(&config.VolumeTypes, "volume-types", config.VolumeTypes, "`types` of volume that may be read: "+strings.Join(types, ", "))
	cmd.Flags().StringSliceVar(&config.CSIDrivers, "csi-drivers", nil, "`names` of the CSI drivers whose inline volumes may be read")
	complete(cmd, "volume-types", types)
}

// nodeFlags adds the settings that say where things are on a node.
func nodeFlags(cmd *cobra.Command, config *plugin.Config) {
	cmd.Flags().StringVar(&config.Socket, "nri-socket", config.Socket, "`path` of the runtime's NRI socket")
	cmd.Flags().StringVar(&config.KubeletDir, "kubelet-dir", config.KubeletDir, "the kubelet's root `directory`")
}
