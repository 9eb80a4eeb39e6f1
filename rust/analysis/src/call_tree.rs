//! A tree of call paths, with a value for each path.
//!
//! The region library's profiles, the sampler's stacks and the critical path's chains are all such
//! trees. They differ in what names a call and in what they add up.
//!
//! ```
//! use rocprof_analysis::call_tree::{CallTree, ROOT};
//!
//! let mut tree = CallTree::<&str, u64>::default();
//! for stack in [["main", "solve"], ["main", "write"], ["main", "solve"]] {
//!     let leaf = stack.into_iter().fold(ROOT, |parent, name| tree.child(parent, name));
//!     tree[leaf].value += 1;
//! }
//! let rows = tree.depth_first().map(|id| (tree[id].depth, tree[id].key, tree[id].value));
//! assert!(rows.eq([(0, "main", 0), (1, "solve", 2), (1, "write", 1)]));
//! ```

use std::hash::Hash;
use std::iter;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;

/// Nodes are numbered from 1 in order of creation, so a parent has a lower id than its children.
pub type NodeId = u32;

/// The parent of the outermost calls. It has no [`Node`].
pub const ROOT: NodeId = 0;

/// One call path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node<K, V> {
    /// The path without its last call.
    pub parent: NodeId,
    /// The number of calls before the last.
    pub depth: u32,
    /// What tells the last call from its siblings, such as a function's name.
    pub key: K,
    /// What has been measured for the path.
    pub value: V,
}

/// A tree of call paths. Indexing it with a [`NodeId`] other than [`ROOT`] gives a [`Node`].
#[derive(Clone, Debug)]
pub struct CallTree<K, V> {
    nodes: Vec<Node<K, V>>,
    children: HashMap<(NodeId, K), NodeId>,
}

impl<K, V> Default for CallTree<K, V> {
    fn default() -> Self {
        Self { nodes: Vec::new(), children: HashMap::default() }
    }
}

impl<K: Clone + Eq + Hash, V: Default> CallTree<K, V> {
    /// The node that [`Self::child`] has created for this parent and key, if there is one.
    #[inline(always)]
    pub fn find(&self, parent: NodeId, key: K) -> Option<NodeId> {
        self.children.get(&(parent, key)).copied()
    }

    /// Finds the child of `parent` that has this key, or creates it.
    #[inline(always)]
    pub fn child(&mut self, parent: NodeId, key: K) -> NodeId {
        let path = (parent, key);
        self.children.get(&path).copied().unwrap_or_else(|| self.insert(path))
    }

    #[cold]
    fn insert(&mut self, path: (NodeId, K)) -> NodeId {
        let id = self.push(path.0, path.1.clone());
        self.children.insert(path, id);
        id
    }

    /// Creates a node that no later call is merged with, as a timeline needs for each call.
    pub fn push(&mut self, parent: NodeId, key: K) -> NodeId {
        let depth = self.get(parent).map_or(0, |parent| parent.depth + 1);
        self.nodes.push(Node { parent, depth, key, value: V::default() });
        self.nodes.len() as NodeId
    }
}

impl<K, V> CallTree<K, V> {
    /// Returns `None` for [`ROOT`], and for an id that no node has.
    #[inline]
    pub fn get(&self, id: NodeId) -> Option<&Node<K, V>> {
        self.nodes.get((id as usize).wrapping_sub(1))
    }

    /// The nodes in order of id.
    #[inline]
    pub fn nodes(&self) -> &[Node<K, V>] {
        &self.nodes
    }

    /// A node and its ancestors, from the innermost call outwards.
    pub fn ancestors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        iter::successors(Some(id), |&id| Some(self.get(id)?.parent)).take_while(|&id| id != ROOT)
    }

    /// The children of each node in order of creation. A [`NodeId`] or [`ROOT`] indexes the result.
    pub fn children(&self) -> Vec<Vec<NodeId>> {
        let mut children = vec![Vec::new(); self.nodes.len() + 1];
        for (id, node) in (1..).zip(&self.nodes) {
            children[node.parent as usize].push(id);
        }
        children
    }

    /// Each node, followed by its descendants. Siblings come in order of creation.
    pub fn depth_first(&self) -> impl Iterator<Item = NodeId> + use<K, V> {
        let (children, mut pending) = (self.children(), vec![ROOT]);
        let next = move || {
            let id = pending.pop()?;
            pending.extend(children[id as usize].iter().rev());
            Some(id)
        };
        iter::from_fn(next).skip(1)
    }
}

impl<K, V> Index<NodeId> for CallTree<K, V> {
    type Output = Node<K, V>;

    #[inline(always)]
    fn index(&self, id: NodeId) -> &Node<K, V> {
        &self.nodes[id as usize - 1]
    }
}

impl<K, V> IndexMut<NodeId> for CallTree<K, V> {
    #[inline(always)]
    fn index_mut(&mut self, id: NodeId) -> &mut Node<K, V> {
        &mut self.nodes[id as usize - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pushed_nodes_are_never_merged() {
        let mut tree = CallTree::<char, ()>::default();
        let outer = tree.child(ROOT, 'a');
        let [first, second] = [(); 2].map(|()| tree.push(outer, 'b'));
        assert_eq!((tree.find(outer, 'b'), tree.find(ROOT, 'a')), (None, Some(outer)));
        let inner = tree.child(first, 'c');
        assert!(tree.depth_first().eq([outer, first, inner, second]));
        assert!(tree.ancestors(inner).eq([inner, first, outer]));
        assert_eq!((tree[inner].depth, tree.ancestors(ROOT).count()), (2, 0));
    }
}
