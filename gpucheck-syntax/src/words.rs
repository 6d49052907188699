//! The whole words of a name.

/// Splits at underscores, digits and changes of case, and gives each word in lower case.
#[must_use]
pub fn words_of(name: &str) -> Vec<String> {
    let characters: Vec<char> = name.chars().collect();
    let mut words = vec![String::new()];
    for (index, &character) in characters.iter().enumerate() {
        let follows_lower_case = index > 0 && characters[index - 1].is_lowercase();
        // As in `GPUFree`, where the last capital starts a word.
        let precedes_lower_case = characters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if !character.is_alphabetic() || (character.is_uppercase() && (follows_lower_case || precedes_lower_case)) {
            words.push(String::new());
        }
        if character.is_alphabetic()
            && let Some(word) = words.last_mut()
        {
            word.extend(character.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Whether the words say that the function gives something back.
#[must_use]
pub fn name_a_release(words: &[String]) -> bool {
    const VERBS: [&str; 9] =
        ["free", "destroy", "unregister", "deregister", "unload", "release", "unmap", "dealloc", "deallocate"];
    let has_phrase = |phrase: &[&str]| words.windows(phrase.len()).any(|window| window == phrase);
    // `get_free_memory` and `free_mem` ask, and `AddMemFreeNode` builds.
    let only_sounds_like_one = words.first().is_some_and(|first| first == "get" || first == "query")
        || words == ["free", "mem"]
        || has_phrase(&["free", "node"]);
    (VERBS.iter().any(|verb| has_phrase(&[verb])) || has_phrase(&["close", "mem", "handle"])) && !only_sounds_like_one
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_in_every_style() {
        for (name, words) in [
            ("launch_freestream", "launch freestream"),
            ("myGPUFree", "my gpu free"),
            ("LAUNCH_KERNEL", "launch kernel"),
            ("launch2d", "launch d"),
            ("__free__", "free"),
        ] {
            assert_eq!(words_of(name).join(" "), words);
        }
    }

    #[test]
    fn only_a_whole_verb_makes_a_release() {
        for name in ["free_buffer", "bufferDestroy", "IpcCloseMemHandle", "deallocate", "getter_free"] {
            assert!(name_a_release(&words_of(name)), "{name}");
        }
        for name in ["freestream", "unreleased_work", "get_free_memory", "free_mem", "AddMemFreeNode", "close"] {
            assert!(!name_a_release(&words_of(name)), "{name}");
        }
    }
}
